/* job.list and job.select: pages of the jobs that match, as records or as ranges of ids. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/api/selection.h"
#include "daemon/engine/listing.h"

#define PAGE_BYTES (2 << 20)

struct list_params {
    uint64_t given;
    struct buffer cursor;
    int64_t order, limit;
};

static const char *const orders[] = {
    [ORDER_ID] = "id", [ORDER_NEWEST] = "newest", [ORDER_RUN] = "run", NULL};
static const struct field list_fields[] = {
    {"cursor", FIELD_LABEL, .offset = offsetof(struct list_params, cursor)},
    {"order", FIELD_CHOICE, offsetof(struct list_params, order), .choices = orders},
    {"limit", FIELD_INT, offsetof(struct list_params, limit), .min = 1, .max = 10000},
};
static const struct field_table list_table = FIELD_TABLE(list_fields);
static const struct field_table select_table = {list_fields, 1};

struct page {
    struct listing listing;
    struct call *call;
    struct list_params params;
    struct buffer items;
    int64_t count;
    struct id_range range; /* for job.select: the one that is growing */
    int64_t range_count;
};

static void release(void *state)
{
    struct page *page = state;
    listing_free(&page->listing);
    fields_free(&list_table, &page->params);
    buffer_free(&page->items);
    free(page);
}

static bool read_cursor(const char *text, struct cursor *cursor, struct error *error)
{
    int64_t numbers[4];
    char *end = NULL;
    for (size_t i = 0; i < COUNT_OF(numbers); i++, text = end + 1) {
        numbers[i] = strtoll(text, &end, 10);
        if (end == text || *end != (i + 1 < COUNT_OF(numbers) ? ':' : '\0') || numbers[i] < 0 ||
            numbers[i] > INT64_MAX / 2)
            return error_set(error, ERROR_INVALID, "cursor: must be one that the last page gave");
    }
    *cursor = (struct cursor){
        numbers[0], {numbers[2], .priority = (int32_t)(uint32_t)numbers[1]}, numbers[3]};
    return true;
}

static bool take_record(struct listing *listing, int64_t id)
{
    struct page *page = CONTAINER_OF(listing, struct page, listing);
    const size_t before = page->items.length;
    AUTO_JOB struct job job = {0};
    if (page->count == page->params.limit || before > PAGE_BYTES ||
        !store_job_load(engine->store, id, &job))
        return false;
    json_auto_t *record = record_of_job(&job);
    buffer_append(&page->items, ",", page->count++ > 0);
    json_append(&page->items, record);
    call_charge(page->call, page->items.length - before);
    return true;
}

static void end_range(struct page *page)
{
    const size_t before = page->items.length;
    if (page->range.first)
        buffer_printf(&page->items, "%s[%" PRId64 ",%" PRId64 "]", page->range_count++ ? "," : "",
                      page->range.first, page->range.last);
    page->range.first = 0;
    call_charge(page->call, page->items.length - before);
}

static bool take_id(struct listing *listing, int64_t id)
{
    struct page *page = CONTAINER_OF(listing, struct page, listing);
    if (!page->range.first || id != page->range.last + 1) {
        end_range(page);
        if (page->range_count == LIMIT_ID_RANGES)
            return false;
        page->range.first = id;
    }
    page->range.last = id;
    page->count++;
    return true;
}

static void reply(struct task *task, const struct error *failure)
{
    struct page *page = CONTAINER_OF(task, struct page, listing.sweep.task);
    const struct cursor *cursor = &page->listing.cursor;
    AUTO_BUFFER struct buffer text = {0};
    if (failure) {
        call_fail(page->call, failure);
        return;
    }
    end_range(page);
    if (page->listing.take == take_id)
        buffer_printf(&text, "{\"store\":\"%s\",\"count\":%" PRId64 ",\"ids\":[",
                      store_identity(engine->store), page->count);
    else
        buffer_printf(&text, "{\"jobs\":[");
    buffer_append(&text, page->items.data, page->items.length);
    if (page->listing.more)
        buffer_printf(&text, "],\"cursor\":\"%" PRId64 ":%" PRIu32 ":%" PRId64 ":%" PRId64 "\"}",
                      cursor->part, (uint32_t)cursor->ticket.priority, cursor->ticket.id,
                      cursor->newest);
    else
        buffer_printf(&text, "],\"cursor\":null}");
    call_reply_text(page->call, &text);
}

static bool list(struct call *call, const json_t *params, bool as_ids, struct error *error)
{
    struct page *page = xcalloc(1, sizeof(*page));
    struct listing *listing = &page->listing;
    *page = (struct page){.call = call, .params.limit = 1000};
    *listing = (struct listing){.sweep.task.done = reply,
                                .cursor = listing_first_cursor(),
                                .take = as_ids ? take_id : take_record};
    call_own(call, page, release);
    const struct field_target own = {as_ids ? &select_table : &list_table, &page->params};
    if (!selection_read(call, params, &own, false, &listing->sweep.selector, error) ||
        (page->params.cursor.length &&
         !read_cursor(page->params.cursor.data, &listing->cursor, error)))
        return false;
    listing->order = (enum listing_order)page->params.order;
    call_park(call, PARKED_READING, selection_bytes(&listing->sweep.selector), error);
    listing_start(listing);
    return true;
}

bool job_list(struct call *call, const json_t *params, struct error *error)
{
    return list(call, params, false, error);
}

bool job_select(struct call *call, const json_t *params, struct error *error)
{
    return list(call, params, true, error);
}
