#include "daemon/engine/ahead_recovery.h"

#include <stdlib.h>

#include "common/log.h"
#include "common/outcome_reason.h"
#include "daemon/backend/board.h"
#include "daemon/engine/context.h"
#include "daemon/engine/jobs.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/predecessor.h"
#include "daemon/engine/workers.h"
#include "daemon/store/windows.h"

struct started {
    int64_t job;
    struct board_claim claim;
};

static void lose(int64_t id, int64_t boot)
{
    struct outcome outcome = outcome_without_status(ENDING_LOST);
    outcome_add_reason(&outcome, "%s when it was next to start; it may never have started",
                       boot == engine->boot ? "the state folder was damaged"
                                            : "the machine restarted");
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, id, &job) || !jobs_apply(&job, EVENT_CLAIM, NULL))
        return;
    job.boot = boot;
    if (boot == engine->boot) {
        log_error("job %lld is lost: its pool's board is damaged or missing", (long long)id);
        workers_kill_attempt(&job);
    }
    jobs_apply(&job, EVENT_END, &(struct event_details){.outcome = &outcome});
    pools_of_job(&job)->core.counters.completed++;
}

static bool make_running(const struct started *started)
{
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, started->job, &job) ||
        !jobs_apply(&job, EVENT_CLAIM,
                    &(struct event_details){.started_at = started->claim.at,
                                            .job_slot = started->claim.job_slot}))
        return false;
    job.backend = BACKEND_LOCAL;
    job.serial = started->claim.serial;
    job.latest.slot = started->claim.slot;
    store_job_update(engine->store, &job);
    return true;
}

static int compare_orders(const void *a, const void *b)
{
    const struct started *left = a, *right = b;
    return (left->claim.order > right->claim.order) - (left->claim.order < right->claim.order);
}

/* The job that `latest` has for this worker, or 0. */
static int64_t latest_of(const struct ordered_set *latest, int64_t serial)
{
    const struct set_entry *found = ordered_set_from(latest, (struct set_entry){serial, 0});
    return found && found->key == serial ? found->id : 0;
}

/* A board is never flushed, so it tells nothing after a reboot. */
static size_t find_started(const struct window_row *row, struct started started[WINDOW_PLACES])
{
    struct board *board =
        row->boot == engine->boot ? board_recover(row->board) : board_new(row->board);
    size_t count = 0;
    for (size_t place = 0; place < WINDOW_PLACES; place++) {
        const int64_t job = row->jobs[place];
        const enum board_verdict verdict =
            job ? board_judge(board, place, job, &started[count].claim) : BOARD_UNCLAIMED;
        if (verdict == BOARD_CLAIMED)
            started[count++].job = job;
        else if (verdict == BOARD_UNKNOWN)
            lose(job, row->boot);
    }
    board_free(board);
    qsort(started, count, sizeof(*started), compare_orders);
    return count;
}

/* In a copy of a state folder, the window's jobs are like all others that are queued. */
void ahead_recover(struct ordered_set *running, struct ordered_set *latest)
{
    struct started started[WINDOW_PLACES];
    for (struct window_row row = {0}; store_window_next(engine->store, &row);) {
        const size_t count = predecessor->original ? 0 : find_started(&row, started);
        for (const struct started *start = started; start < started + count; start++) {
            const int64_t serial = start->claim.serial;
            if (!make_running(start))
                continue;
            ordered_set_add(running, (struct set_entry){0, start->job});
            ordered_set_remove(latest, (struct set_entry){serial, latest_of(latest, serial)});
            ordered_set_add(latest, (struct set_entry){serial, start->job});
        }
        store_window_delete(engine->store, row.board);
    }
}

bool ahead_is_superseded(const struct ordered_set *latest, const struct job *job)
{
    const int64_t last = latest_of(latest, job->serial);
    return last && last != job->id;
}
