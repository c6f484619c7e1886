#include "daemon/engine/listing.h"

#include "daemon/engine/context.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/pools.h"

#define QUEUE_STEP 64

/* The queues that go by tickets are merged. Those with turns follow, one pool after another. */
enum part { PART_RUNNING, PART_QUEUED, PART_TURNS, PART_WAITING, PART_FINAL, PART_COUNT };

struct cursor listing_first_cursor(void)
{
    return (struct cursor){0, TICKET_START, job_ids_last()};
}

static void begin_part(struct listing *listing)
{
    static const unsigned parts[PART_COUNT] = {STATES(STATE_RUNNING), STATES(STATE_QUEUED),
                                               STATES(STATE_QUEUED), STATES(STATE_WAITING),
                                               STATES_FINAL};
    const struct cursor *cursor = &listing->cursor;
    struct sweep *sweep = &listing->sweep;
    sweep->scan = (struct scan){cursor->ticket.id + 1, cursor->newest, false};
    if (listing->order == ORDER_NEWEST)
        sweep->scan =
            (struct scan){1, cursor->ticket.id ? cursor->ticket.id - 1 : cursor->newest, true};
    if (listing->order == ORDER_RUN)
        sweep->selector.states =
            cursor->part < PART_COUNT ? listing->states & parts[cursor->part] : 0;
}

static bool offer(struct listing *listing, int64_t job, struct ticket cursor)
{
    listing->more = !listing->take(listing, job);
    if (!listing->more)
        listing->cursor.ticket = cursor;
    return !listing->more;
}

static bool visit(struct sweep *sweep, const struct match *match)
{
    return offer(CONTAINER_OF(sweep, struct listing, sweep), match->id,
                 (struct ticket){.id = match->id});
}

static bool has_turns(const struct hosted_pool *pool)
{
    return turns_are_divided(&dispatcher_turns(pool->core.dispatcher)->rules);
}

static struct ticket next_queued(const char *only, struct ticket after)
{
    struct ticket best = {0};
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool) {
        const struct ticket next =
            has_turns(pool) ? (struct ticket){0} : dispatcher_after(pool->core.dispatcher, after);
        if (next.id && (!only || strcmp(only, pool->name) == 0) &&
            (!best.id || ticket_before(next, best)))
            best = next;
    }
    return best;
}

static bool step_queues(struct listing *listing)
{
    const struct selector *selector = &listing->sweep.selector;
    for (int i = 0; i < QUEUE_STEP && (i == 0 || uv_hrtime() < task_deadline()); i++) {
        const struct ticket next = next_queued(selector->pool, listing->cursor.ticket);
        const bool wanted = next.id <= listing->cursor.newest &&
                            store_job_matches(engine->store, selector, next.id);
        if (!next.id || (wanted && !offer(listing, next.id, next)))
            return false;
        listing->cursor.ticket = next;
    }
    return true;
}

/* Here the cursor's priority counts the pools that are done, and its id the jobs of this one. */
static bool step_turns(struct listing *listing)
{
    const struct selector *selector = &listing->sweep.selector;
    struct ticket *done = &listing->cursor.ticket;
    const struct hosted_pool *pool = pools_after(NULL);
    for (int32_t i = 0; pool && i < done->priority; i++)
        pool = pools_after(pool);
    if (!pool)
        return false;
    const struct turns *turns = dispatcher_turns(pool->core.dispatcher);
    struct ticket next = {0};
    const bool wanted =
        has_turns(pool) && (!selector->pool || strcmp(selector->pool, pool->name) == 0);
    if (wanted)
        lineup_complete(&listing->lineup, turns);
    for (int i = 0; wanted && (next = lineup_next(&listing->lineup, turns)).id; i++) {
        const bool is_new = ++listing->lined_up > done->id;
        if (is_new && next.id <= listing->cursor.newest && selector_has_user(selector, next.user) &&
            store_job_matches(engine->store, selector, next.id) && !offer(listing, next.id, *done))
            return false;
        done->id += is_new;
        if (i == QUEUE_STEP || (is_new && uv_hrtime() >= task_deadline()))
            return true;
    }
    lineup_free(&listing->lineup);
    listing->lined_up = 0;
    *done = (struct ticket){.priority = done->priority + 1};
    return true;
}

static bool step_part(struct listing *listing)
{
    if (listing->cursor.part == PART_QUEUED)
        return step_queues(listing);
    return listing->cursor.part == PART_TURNS ? step_turns(listing)
                                              : sweep_step(&listing->sweep.task);
}

static bool step_run_order(struct task *task)
{
    struct listing *listing = CONTAINER_OF(task, struct listing, sweep.task);
    if (listing->sweep.selector.states && step_part(listing))
        return true;
    if (listing->more || ++listing->cursor.part >= PART_COUNT)
        return false;
    listing->cursor.ticket = listing->cursor.part == PART_TURNS ? (struct ticket){0} : TICKET_START;
    begin_part(listing);
    return true;
}

void listing_start(struct listing *listing)
{
    listing->states = listing->sweep.selector.states;
    listing->sweep.visit = visit;
    listing->sweep.task.only_reads = true;
    listing->sweep.task.step = listing->order == ORDER_RUN ? step_run_order : sweep_step;
    begin_part(listing);
    task_start_now(&listing->sweep.task);
}

void listing_free(struct listing *listing)
{
    sweep_free(&listing->sweep);
    lineup_free(&listing->lineup);
}
