#include "daemon/engine/listing.h"

#include "daemon/engine/context.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/pools.h"

#define QUEUE_STEP 64

enum part { PART_RUNNING, PART_QUEUED, PART_WAITING, PART_FINAL, PART_COUNT };

struct cursor listing_first_cursor(void)
{
    return (struct cursor){0, TICKET_START, job_ids_last()};
}

static void begin_part(struct listing *listing)
{
    static const unsigned parts[PART_COUNT] = {STATES(STATE_RUNNING), STATES(STATE_QUEUED),
                                               STATES(STATE_WAITING), STATES_FINAL};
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

static bool offer(struct listing *listing, struct ticket ticket)
{
    listing->more = !listing->take(listing, ticket.id);
    if (!listing->more)
        listing->cursor.ticket = ticket;
    return !listing->more;
}

static bool visit(struct sweep *sweep, const struct match *match)
{
    return offer(CONTAINER_OF(sweep, struct listing, sweep), (struct ticket){match->id, 0});
}

static struct ticket next_queued(const char *only, struct ticket after)
{
    struct ticket best = {0};
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool) {
        const struct ticket next = dispatcher_after(pool->core.dispatcher, after);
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
        if (!next.id || (wanted && !offer(listing, next)))
            return false;
        listing->cursor.ticket = next;
    }
    return true;
}

static bool step_run_order(struct task *task)
{
    struct listing *listing = CONTAINER_OF(task, struct listing, sweep.task);
    const bool queued = listing->cursor.part == PART_QUEUED;
    if (listing->sweep.selector.states && (queued ? step_queues(listing) : sweep_step(task)))
        return true;
    if (listing->more || ++listing->cursor.part >= PART_COUNT)
        return false;
    listing->cursor.ticket = TICKET_START;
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
