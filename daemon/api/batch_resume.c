/* batch.resume and batch.items */
#include "daemon/engine/batch_resume.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/engine/batches.h"
#include "daemon/store/items.h"

/* A page covers so many ids, or ends after so many bytes. */
#define PAGE_IDS 2048
#define PAGE_BYTES (512 << 10)

struct resuming {
    struct batch_resume resume;
    struct call *call;
};

static void release(void *state)
{
    struct resuming *resuming = state;
    task_withdraw(&resuming->resume.task);
    free(resuming);
}

static void on_resumed(struct task *task, const struct error *failure)
{
    const struct resuming *resuming = CONTAINER_OF(task, struct resuming, resume.task);
    if (failure)
        call_fail(resuming->call, failure);
    else
        call_reply(resuming->call, json_pack("{sI}", "count", (json_int_t)resuming->resume.left));
}

bool batch_resume(struct call *call, const json_t *params, struct error *error)
{
    const int64_t id = params_read_batch(call, params, error);
    if (!id)
        return false;
    struct resuming *resuming = xcalloc(1, sizeof(*resuming));
    *resuming = (struct resuming){
        {.task = {.step = batch_resume_step, .done = on_resumed}, .batch = id}, call};
    call_own(call, resuming, release);
    call_park(call, PARKED_CHANGING, sizeof(*resuming), error);
    task_start_now(&resuming->resume.task);
    return true;
}

struct items_params {
    uint64_t given;
    struct buffer batch, cursor;
};

static const struct field items_fields[] = {
    {"batch", FIELD_LABEL, offsetof(struct items_params, batch), .required = true},
    {"cursor", FIELD_LABEL, .offset = offsetof(struct items_params, cursor)},
};
static const struct field_table items_table = FIELD_TABLE(items_fields);

struct page {
    json_t *items;
    json_int_t without;
    size_t bytes;
    int64_t last;
};

static bool add_to_page(void *context, int64_t job, const struct buffer *items)
{
    struct page *page = context;
    if (items->length)
        json_array_append_new(page->items, json_bytes(items->data, items->length));
    page->without += items->length == 0;
    page->bytes += items->length;
    if (page->bytes >= PAGE_BYTES)
        page->last = job;
    return page->bytes < PAGE_BYTES;
}

static json_t *read_page(int64_t id, int64_t after)
{
    const struct batch *batch = store_batch(engine->store, id);
    const int64_t end = batch ? batch->last_job : 0;
    const int64_t first = MAX(MIN(after, end) + 1, batch ? batch->first_job : 0);
    struct page page = {json_array(), .last = first + PAGE_IDS - 1};
    store_items_visit(engine->store, id, first, page.last, add_to_page, &page);
    return json_pack("{so sI so?}", "items", page.items, "without", page.without, "cursor",
                     page.last < end ? json_sprintf("%lld", (long long)page.last) : NULL);
}

bool batch_items(struct call *call, const json_t *params, struct error *error)
{
    struct items_params read = {0};
    const int64_t id = PARAMS_READ(params, items_fields, &read, error)
                           ? batches_require(call->uid, read.batch.data, error)
                           : 0;
    const int64_t after = strtoll(buffer_text(&read.cursor), NULL, 10);
    fields_free(&items_table, &read);
    return id && call_reply(call, read_page(id, after));
}
