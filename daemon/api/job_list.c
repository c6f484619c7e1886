/* job.list and job.select: pages of the jobs that match, as records or as ranges of ids. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/methods.h"
#include "daemon/api/record.h"
#include "daemon/api/selection.h"
#include "daemon/engine/pools.h"

#define PAGE_BYTES (2 << 20)
#define QUEUE_STEP 64

enum order { ORDER_ID, ORDER_NEWEST, ORDER_RUN };

/* The order `run` lists these in turn. The other orders have one part. */
enum part { PART_RUNNING, PART_QUEUED, PART_WAITING, PART_FINAL, PART_COUNT };

struct list_params {
    uint64_t given;
    struct buffer cursor;
    int64_t order, limit;
};

static const char *const orders[] = {"id", "newest", "run", NULL};
static const struct field list_fields[] = {
    {"cursor", FIELD_LABEL, .offset = offsetof(struct list_params, cursor)},
    {"order", FIELD_CHOICE, offsetof(struct list_params, order), .choices = orders},
    {"limit", FIELD_INT, offsetof(struct list_params, limit), .min = 1, .max = 10000},
};
static const struct field_table list_table = FIELD_TABLE(list_fields);
static const struct field_table select_table = {list_fields, 1};

/* The last job of a page. */
struct cursor {
    int64_t part;
    struct ticket ticket;
    int64_t newest; /* the newest job when the first page was made */
};

struct listing {
    struct sweep sweep;
    struct call *call;
    struct list_params params;
    unsigned states;
    struct cursor cursor;
    struct buffer items;
    int64_t count;
    bool more;
    struct id_range range; /* for job.select: the one that is growing */
    int64_t range_count;
};

#define LISTING(pointer) CONTAINER_OF(pointer, struct listing, sweep)

static void release(struct engine *engine, void *state)
{
    struct listing *listing = state;
    task_withdraw(engine, &listing->sweep.task);
    selector_free(&listing->sweep.selector);
    fields_free(&list_table, &listing->params);
    buffer_free(&listing->items);
    free(listing);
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
    *cursor = (struct cursor){numbers[0], {numbers[2], (int32_t)(uint32_t)numbers[1]}, numbers[3]};
    return true;
}

static void begin_part(struct listing *listing)
{
    static const unsigned parts[PART_COUNT] = {STATES(STATE_RUNNING), STATES(STATE_QUEUED),
                                               STATES(STATE_WAITING), STATES_FINAL};
    const struct cursor *cursor = &listing->cursor;
    struct sweep *sweep = &listing->sweep;
    sweep->scan = (struct scan){cursor->ticket.id + 1, cursor->newest, false};
    if (listing->params.order == ORDER_NEWEST)
        sweep->scan =
            (struct scan){1, cursor->ticket.id ? cursor->ticket.id - 1 : cursor->newest, true};
    if (listing->params.order == ORDER_RUN)
        sweep->selector.states =
            cursor->part < PART_COUNT ? listing->states & parts[cursor->part] : 0;
}

static bool add_record(struct engine *engine, struct listing *listing, struct ticket ticket)
{
    listing->more = listing->count == listing->params.limit || listing->items.length > PAGE_BYTES;
    AUTO_JOB struct job job = {0};
    if (listing->more || !store_job_load(engine->store, ticket.id, &job))
        return false;
    const size_t before = listing->items.length;
    json_auto_t *record = record_of_job(engine, &job);
    buffer_append(&listing->items, ",", listing->count++ > 0);
    json_append(&listing->items, record);
    call_charge(listing->call, listing->items.length - before);
    listing->cursor.ticket = ticket;
    return true;
}

static bool visit_record(struct engine *engine, struct sweep *sweep, const struct match *match)
{
    return add_record(engine, LISTING(sweep), (struct ticket){match->id, 0});
}

static struct ticket next_queued(const struct engine *engine, const char *only, struct ticket after)
{
    struct ticket best = {0};
    const struct hosted_pool *pool;
    TAILQ_FOREACH (pool, &engine->pools, link) {
        const struct ticket next = queue_after(&pool->core.queue, after);
        if (next.id && (!only || strcmp(only, pool->name) == 0) &&
            (!best.id || ticket_before(next, best)))
            best = next;
    }
    return best;
}

static bool step_queues(struct engine *engine, struct listing *listing)
{
    const struct selector *selector = &listing->sweep.selector;
    for (int i = 0; i < QUEUE_STEP; i++) {
        const struct ticket next = next_queued(engine, selector->pool, listing->cursor.ticket);
        const bool wanted = next.id <= listing->cursor.newest &&
                            store_job_matches(engine->store, selector, next.id);
        if (!next.id || (wanted && !add_record(engine, listing, next)))
            return false;
        listing->cursor.ticket = next;
    }
    return true;
}

static bool step_run_order(struct engine *engine, struct task *task)
{
    struct listing *listing = CONTAINER_OF(task, struct listing, sweep.task);
    const bool queued = listing->cursor.part == PART_QUEUED;
    if (listing->sweep.selector.states &&
        (queued ? step_queues(engine, listing) : sweep_step(engine, task)))
        return true;
    if (listing->more || ++listing->cursor.part >= PART_COUNT)
        return false;
    listing->cursor.ticket = TICKET_START;
    begin_part(listing);
    return true;
}

static void reply_page(struct listing *listing, const char *opening)
{
    const struct cursor *cursor = &listing->cursor;
    AUTO_BUFFER struct buffer page = {0};
    buffer_printf(&page, "%s[", opening);
    buffer_append(&page, listing->items.data, listing->items.length);
    if (listing->more)
        buffer_printf(&page, "],\"cursor\":\"%" PRId64 ":%" PRIu32 ":%" PRId64 ":%" PRId64 "\"}",
                      cursor->part, (uint32_t)cursor->ticket.priority, cursor->ticket.id,
                      cursor->newest);
    else
        buffer_printf(&page, "],\"cursor\":null}");
    call_reply_text(listing->call, &page);
}

static void list_done(struct engine *engine, struct task *task, const struct error *failure)
{
    (void)engine;
    struct listing *listing = CONTAINER_OF(task, struct listing, sweep.task);
    if (failure)
        call_fail(listing->call, failure);
    else
        reply_page(listing, "{\"jobs\":");
}

static struct listing *listing_read(struct call *call, const json_t *params,
                                    const struct field_table *table, struct error *error)
{
    struct listing *listing = xcalloc(1, sizeof(*listing));
    listing->call = call;
    listing->params.limit = 1000;
    listing->cursor = (struct cursor){0, TICKET_START, call->engine->last_id};
    call_own(call, listing, release);
    const struct field_target own = {table, &listing->params};
    if (!selection_read(call, params, &own, false, &listing->sweep.selector, error))
        return NULL;
    if (listing->params.cursor.length &&
        !read_cursor(listing->params.cursor.data, &listing->cursor, error))
        return NULL;
    listing->states = listing->sweep.selector.states;
    listing->sweep.task.step = listing->params.order == ORDER_RUN ? step_run_order : sweep_step;
    begin_part(listing);
    call_park(call, PARKED_READING, selection_bytes(&listing->sweep.selector), error);
    return listing;
}

bool job_list(struct call *call, const json_t *params, struct error *error)
{
    struct listing *listing = listing_read(call, params, &list_table, error);
    if (!listing)
        return false;
    listing->sweep.visit = visit_record;
    listing->sweep.task.done = list_done;
    task_start_now(call->engine, &listing->sweep.task);
    return true;
}

static void end_range(struct listing *listing)
{
    const size_t before = listing->items.length;
    if (listing->range.first)
        buffer_printf(&listing->items, "%s[%" PRId64 ",%" PRId64 "]",
                      listing->range_count++ ? "," : "", listing->range.first, listing->range.last);
    listing->range.first = 0;
    call_charge(listing->call, listing->items.length - before);
}

static bool visit_id(struct engine *engine, struct sweep *sweep, const struct match *match)
{
    (void)engine;
    struct listing *listing = LISTING(sweep);
    if (!listing->range.first || match->id != listing->range.last + 1) {
        end_range(listing);
        listing->more = listing->range_count == LIMIT_ID_RANGES;
        if (listing->more)
            return false;
        listing->range.first = match->id;
    }
    listing->cursor.ticket.id = listing->range.last = match->id;
    listing->count++;
    return true;
}

static void select_done(struct engine *engine, struct task *task, const struct error *failure)
{
    struct listing *listing = CONTAINER_OF(task, struct listing, sweep.task);
    if (failure) {
        call_fail(listing->call, failure);
        return;
    }
    end_range(listing);
    AUTO_FREE char *opening =
        xasprintf("{\"store\":\"%s\",\"count\":%" PRId64 ",\"ids\":", store_identity(engine->store),
                  listing->count);
    reply_page(listing, opening);
}

bool job_select(struct call *call, const json_t *params, struct error *error)
{
    struct listing *listing = listing_read(call, params, &select_table, error);
    if (!listing)
        return false;
    listing->sweep.visit = visit_id;
    listing->sweep.task.done = select_done;
    task_start_now(call->engine, &listing->sweep.task);
    return true;
}
