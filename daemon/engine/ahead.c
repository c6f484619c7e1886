#include "daemon/engine/ahead.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/fault.h"
#include "daemon/backend/board.h"
#include "daemon/core/lineup.h"
#include "daemon/core/window.h"
#include "daemon/engine/batch_limits.h"
#include "daemon/engine/context.h"
#include "daemon/engine/job_slots.h"
#include "daemon/engine/launcher.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/watch.h"
#include "daemon/engine/workers.h"
#include "daemon/store/batches.h"
#include "daemon/store/windows.h"

_Static_assert(WINDOW_PLACES == BOARD_PLACE_COUNT && WINDOW_PLACES >= 2 * WINDOW_MOST,
               "a board has room for the window that is committed, and for the next");

/* With fewer jobs queued none is offered, so that whoever waits for one hears of its end at once.
 */
#define OFFER_QUEUE_LEAST 16

struct window {
    LIST_ENTRY(window) link;
    struct effect removal;
    struct hosted_pool *pool;
    struct board *board;
    struct pace pace;
    int64_t batch; /* of the job that last ended */

    struct window_row row; /* as the next commit is to store it */
    int64_t count;         /* of its jobs */
    bool changed;
    struct permit {
        int64_t commit; /* the first that has the job; 0 once a commit has freed the place */
        enum { REQUEST_NONE, REQUEST_WRITTEN, REQUEST_IMPOSSIBLE } request;
        int64_t batch;      /* known once it has a request */
        int64_t offered_in; /* the latest round in which it was on offer */
    } permits[WINDOW_PLACES];
    int64_t settings; /* the pool's, that the requests were written by */
    int64_t round;    /* rises when offers are withdrawn */
    bool has_offered; /* in this round */
};

static LIST_HEAD(, window) windows;
static uv_timer_t timer;

/* WINDOW_PLACES if the job has none. */
static size_t place_of(const struct window *window, int64_t job)
{
    size_t place = window->count ? 0 : WINDOW_PLACES;
    while (place < WINDOW_PLACES && window->row.jobs[place] != job)
        place++;
    return place;
}

static bool is_secured(const struct window *window, size_t place)
{
    return place < WINDOW_PLACES && outbox_has_secured(window->permits[place].commit);
}

static void drop(struct window *window, size_t place)
{
    if (place == WINDOW_PLACES)
        return;
    window->row.jobs[place] = 0;
    window->count--;
    window->changed = true;
}

static void on_job_changed(UNUSED struct watch *watch, const struct job *job, enum job_state from)
{
    if (from >= STATE_RUNNING || job_state(job) >= STATE_RUNNING)
        return;
    struct window *window;
    LIST_FOREACH (window, &windows, link) {
        const size_t place = place_of(window, job->id);
        if (place < WINDOW_PLACES && window->pool == pools_of_job(job))
            window->permits[place].request = REQUEST_NONE;
        else
            drop(window, place);
    }
}

static void open_window(struct hosted_pool *pool)
{
    static struct watch changes = {.changed = on_job_changed};
    struct window *window = xcalloc(1, sizeof(*window));
    window->pool = pool;
    window->pace = PACE_UNKNOWN;
    window->row = (struct window_row){.board = workers_draw_serial(), .boot = engine->boot};
    window->round = 1;
    pool->board = window->board = board_new(window->row.board);
    pool->window = window;
    LIST_INSERT_HEAD(&windows, window, link);
    watch_add(&changes);
}

/* A new worker's first job is committed, so no claim can name a slot that has changed hands. So is
 * a job with GPUs, since the board does not say which it got. */
bool ahead_start(struct hosted_pool *pool, const struct pool_action *start, int64_t at,
                 int64_t job_slot)
{
    const struct pool_worker *worker = start->worker;
    if (!pool->window)
        open_window(pool);
    struct window *window = pool->window;
    const size_t place = place_of(window, start->ticket.id);
    const bool at_once = is_secured(window, place) && workers_may_start_ahead(worker) &&
                         !start->cards && pool->settings.backend == BACKEND_LOCAL;
    drop(window, place);
    if (!at_once)
        return false;
    board_claim(
        window->board, place,
        (struct board_claim){workers_serial(worker), worker->slot, .at = at, .job_slot = job_slot});
    fault_point("claimed-for-worker");
    return true;
}

void ahead_forget(const struct hosted_pool *pool, int64_t job)
{
    if (pool->window)
        drop(pool->window, place_of(pool->window, job));
}

void ahead_note_end(const struct hosted_pool *pool, const struct job *job, int64_t finished_at)
{
    if (!pool->window)
        return;
    pace_note_end(&pool->window->pace, finished_at - job->latest.started_at, engine_now());
    pool->window->batch = job->batch;
}

void ahead_collect(void)
{
    const struct window *window;
    LIST_FOREACH (window, &windows, link)
        board_collect(window->board);
}

void ahead_withdraw(void)
{
    struct window *window;
    LIST_FOREACH (window, &windows, link) {
        board_withdraw(window->board);
        window->round++;
        window->has_offered = false;
    }
}

static int64_t size_of(const struct window *window)
{
    const struct hosted_pool *pool = window->pool;
    if (pool->settings.backend != BACKEND_LOCAL || pool_standstill(&pool->core))
        return 0;
    const int64_t size =
        fault_point("window-sizing")
            ? WINDOW_MOST
            : window_size(window->pace, pool->core.workers, outbox_flush_time(), engine_now());
    return MIN(size, engine->config->daemon.start_ahead);
}

/* The head of the queue, and then the jobs that the limit of the busy batch holds back. */
static int64_t choose_jobs(const struct window *window, int64_t jobs[WINDOW_MOST])
{
    const struct turns *turns = dispatcher_turns(window->pool->core.dispatcher);
    const int64_t size = size_of(window);
    AUTO_LINEUP struct lineup lineup = {0};
    int64_t count = 0;
    while (count < size && (jobs[count] = lineup_next(&lineup, turns).id))
        count++;
    return count + batch_limits_list_waiting(window->batch, size - count, jobs + count);
}

static void add(struct window *window, int64_t job)
{
    size_t place = 0;
    while (window->permits[place].commit)
        place++;
    window->permits[place] =
        (struct permit){store_commits(engine->store) + 1, .request = REQUEST_NONE};
    window->row.jobs[place] = job;
    window->count++;
    window->changed = true;
    board_assign(window->board, place, job);
}

/* A batch may have jobs in several pools. */
static bool is_eligible(const struct window *window, int64_t id)
{
    AUTO_JOB struct job job = {0};
    return store_job_load(engine->store, id, &job) && pools_of_job(&job) == window->pool &&
           !job.broken_edges;
}

static void restock(struct window *window)
{
    int64_t jobs[WINDOW_MOST];
    bool stays[WINDOW_PLACES + 1] = {0};
    int64_t count = choose_jobs(window, jobs);
    if (count > 0 && (!engine_has_disk(&(struct error){0}) || !board_make(window->board)))
        count = 0;
    for (int64_t i = 0; i < count; i++)
        stays[place_of(window, jobs[i])] = true;
    for (size_t place = 0; place < WINDOW_PLACES; place++)
        if (window->row.jobs[place] && !stays[place])
            drop(window, place);
    for (int64_t i = 0; i < count; i++)
        if (place_of(window, jobs[i]) == WINDOW_PLACES &&
            (i < pool_queued(&window->pool->core) || is_eligible(window, jobs[i])))
            add(window, jobs[i]);
}

/* If the commit fails, all of this is unloaded. So the places are free by the next call. */
static void save(struct window *window)
{
    if (window->count > 0)
        store_window_save(engine->store, &window->row);
    else
        store_window_delete(engine->store, window->row.board);
    window->changed = false;
    for (size_t place = 0; place < WINDOW_PLACES; place++)
        if (!window->row.jobs[place])
            window->permits[place].commit = 0;
}

void ahead_store_windows(void)
{
    struct window *window;
    LIST_FOREACH (window, &windows, link) {
        restock(window);
        if (window->changed)
            save(window);
    }
}

static void free_window(struct effect *removal, const struct error *failure)
{
    struct window *window = CONTAINER_OF(removal, struct window, removal);
    board_free(window->board);
    if (!failure)
        backend_get(BACKEND_LOCAL)->forget(window->row.board);
    free(window);
}

static void detach(struct window *window)
{
    LIST_REMOVE(window, link);
    window->pool->window = NULL;
    window->pool->board = NULL;
}

/* The board goes after the commit, like the workers, and behind them. */
static void close_window(struct window *window)
{
    if (window->count > 0 || window->changed)
        store_window_delete(engine->store, window->row.board);
    detach(window);
    window->removal = (struct effect){.fire = free_window, .durable = true};
    outbox_add(&window->removal);
}

static bool needs_commit(const struct window *window)
{
    const int64_t size = size_of(window);
    int64_t jobs[WINDOW_MOST];
    if (size == 0 || window->count > size * 2 / 3)
        return size == 0 && window->count > 0;
    return choose_jobs(window, jobs) > window->count + size / 4;
}

void ahead_review(void)
{
    for (struct window *window = LIST_FIRST(&windows), *next; window; window = next) {
        next = LIST_NEXT(window, link);
        if (window->pool->core.workers == 0)
            close_window(window);
        else if (needs_commit(window))
            outbox_demand_commit();
    }
}

static void write_request(struct window *window, size_t place)
{
    AUTO_JOB struct job job = {0};
    const bool written = store_job_load(engine->store, window->row.jobs[place], &job) &&
                         launcher_fill_board(window->pool, &job, place);
    window->permits[place].request = written ? REQUEST_WRITTEN : REQUEST_IMPOSSIBLE;
    window->permits[place].batch = job.batch;
}

/* Whether a job of a batch with a halt may start depends on ends that only the daemon hears of.
 * Under a limit, so does its slot. */
static bool can_offer(struct window *window, size_t place)
{
    const struct permit *permit = &window->permits[place];
    if (permit->request == REQUEST_NONE)
        write_request(window, place);
    const struct batch *batch = store_batch(engine->store, permit->batch);
    return permit->request == REQUEST_WRITTEN &&
           !(batch && (batch->halt || batch->halt_percent || batch->rate || batch->limit));
}

static void offer(struct window *window)
{
    const struct pool *core = &window->pool->core;
    if (window->count == 0 || pool_queued(core) < OFFER_QUEUE_LEAST || !pool_is_steady(core) ||
        throttle_is_set(&window->pool->settings) || !job_slots_follow_workers(window->pool))
        return;
    for (size_t place = 0;
         window->settings != window->pool->settings_changes && place < WINDOW_PLACES; place++)
        window->permits[place].request = REQUEST_NONE;
    window->settings = window->pool->settings_changes;
    AUTO_LINEUP struct lineup lineup = {0};
    for (struct ticket next;
         (next = lineup_next(&lineup, dispatcher_turns(core->dispatcher))).id;) {
        const size_t place = place_of(window, next.id);
        if (!is_secured(window, place))
            return;
        if (window->permits[place].offered_in == window->round)
            continue;
        if (!dispatcher_is_certain(core->dispatcher, core->gate, next) || !can_offer(window, place))
            return;
        board_offer(window->board, place);
        window->permits[place].offered_in = window->round;
        window->has_offered = true;
    }
}

/* Milliseconds; UNBOUNDED if it needs no turn. */
static int64_t next_look(struct window *window)
{
    const int64_t size = size_of(window);
    if (window->has_offered)
        return window_patience(window->pace, window->pool->core.workers, size);
    if (window->count > 0)
        return WINDOW_LAPSE / 2;
    board_erase_requests(window->board);
    return UNBOUNDED;
}

void ahead_offer(void)
{
    int64_t delay = UNBOUNDED;
    struct window *window;
    LIST_FOREACH (window, &windows, link) {
        offer(window);
        const int64_t own = next_look(window);
        delay = MIN(delay, own);
    }
    if (delay == UNBOUNDED)
        timer_stop(&timer);
    else
        timer_start(&timer, NULL, delay);
}

void ahead_unload(void)
{
    for (struct window *window = LIST_FIRST(&windows), *next; window; window = next) {
        next = LIST_NEXT(window, link);
        detach(window);
        board_free(window->board);
        free(window);
    }
}
