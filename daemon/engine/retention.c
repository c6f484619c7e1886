#include "daemon/engine/retention.h"

#include "common/clock.h"
#include "common/limits.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/context.h"
#include "daemon/engine/dependencies.h"
#include "daemon/engine/excess.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/links.h"
#include "daemon/engine/prune.h"
#include "daemon/engine/task.h"
#include "daemon/engine/watch.h"
#include "daemon/store/batches.h"
#include "daemon/store/items.h"
#include "daemon/store/peaks.h"
#include "daemon/store/usage.h"
#include <sys/param.h>

#define REST_LEAST 1000
#define REST_AT_START 3000
#define SLACK_MOST (3600L * 1000)

static LIST_HEAD(, retention_pin) pins;
static uv_timer_t timer;
/* By the wall clock: */
static int64_t timer_due;  /* stale if the timer is off */
static int64_t age_due;    /* when the next job will be too old; 0 if none will */
static int64_t rest_until; /* keeps fruitless runs rare */
static bool kept_expired;  /* some job is too old, but has dependants */

static struct run {
    struct sweep sweep;
    struct pruning pruning;
    int64_t began_at;
    bool by_age, swept, reclaiming;
} run;

/* Jobs expire in groups, a little late, since finding them takes a look at all. */
static int64_t slack(void)
{
    return MIN(engine->config->daemon.retain / 20, SLACK_MOST);
}

static void expect_expiry(int64_t at)
{
    if (!age_due || at < age_due)
        age_due = at;
}

static void expect_expiry_of(int64_t finished_at)
{
    if (engine->config->daemon.retain != UNBOUNDED)
        expect_expiry(finished_at + engine->config->daemon.retain + slack());
}

static bool spare_if_pinned(const struct job *job)
{
    struct retention_pin *pin;
    LIST_FOREACH (pin, &pins, link) {
        if (job->id >= pin->ids.first && job->id <= pin->ids.last &&
            (pin->uid == ANY_USER || pin->uid == job->uid) &&
            (!pin->batch || pin->batch == job->batch)) {
            pin->used = true;
            return true;
        }
    }
    return false;
}

static enum removal remove_job(int64_t id)
{
    AUTO_JOB struct job job = {0};
    if (!store_job_load(engine->store, id, &job) || spare_if_pinned(&job))
        return REMOVAL_PUT_OFF;
    return prune_job(&run.pruning, &job) ? REMOVAL_DONE : REMOVAL_REFUSED;
}

static bool visit(UNUSED struct sweep *sweep, const struct match *match)
{
    if (run.began_at - match->finished_at < engine->config->daemon.retain)
        expect_expiry_of(match->finished_at);
    else
        kept_expired |= remove_job(match->id) == REMOVAL_REFUSED;
    return true;
}

#define DAY (INT64_C(24) * 60 * 60 * 1000)
/* So that a monthly job finds what its last run used, however short `retain` is. */
#define PEAKS_KEPT_LEAST (40 * DAY)

static bool step(struct task *task)
{
    if (run.reclaiming)
        return store_shrink(engine->store);
    if (dependencies_are_settling() || (run.by_age && !run.swept && sweep_step(task)))
        return true;
    run.swept = true;
    if (excess_step(remove_job) || links_are_being_removed() || (run.by_age && batches_trim()))
        return true;
    const int64_t retain = engine->config->daemon.retain;
    if (run.by_age && retain != UNBOUNDED) {
        if (store_peaks_expire(engine->store, run.began_at - MAX(retain, PEAKS_KEPT_LEAST)) ||
            store_usage_expire(engine->store, run.began_at - MAX(retain, LIMIT_USAGE_DAYS * DAY)) ||
            store_items_expire(engine->store))
            return true;
        store_batches_expire(engine->store, run.began_at - retain);
        /* Further slices go above, with no new search of batches. */
        if (store_items_expire(engine->store))
            return true;
    }
    run.reclaiming = store_is_sparse(engine->store);
    return run.reclaiming;
}

static void on_timer(uv_timer_t *fired);

static void arm(bool for_count)
{
    const int64_t now = clock_wall_ms();
    int64_t due = for_count ? now + REST_LEAST : 0;
    if (age_due && (!due || age_due < due))
        due = age_due;
    if (due && due < rest_until)
        due = rest_until;
    /* The timer stands still in a suspend, and does not follow a step of the clock. */
    if (due > now + SLACK_MOST)
        due = now + SLACK_MOST;
    if (!due || (uv_is_active((uv_handle_t *)&timer) && timer_due <= due))
        return;
    timer_due = due;
    timer_start(&timer, on_timer, due - now);
}

static void done(UNUSED struct task *task, const struct error *failure)
{
    const int64_t now = clock_wall_ms();
    const int64_t took = now - run.began_at;
    rest_until = now + 4 * took;
    if (!failure)
        arm(false);
}

static void on_timer(UNUSED uv_timer_t *fired)
{
    if (engine->failure || engine->phase != PHASE_RUNNING || engine->paused)
        return;
    if (run.sweep.task.active) {
        arm(true);
        return;
    }
    const int64_t now = clock_wall_ms();
    run = (struct run){
        .sweep = {.selector = {.states = STATES_FINAL, .uid = ANY_USER}, .visit = visit},
        .began_at = now,
        .by_age = age_due && age_due <= now,
    };
    if (run.by_age) {
        age_due = 0;
        kept_expired = false;
    }
    excess_begin();
    sweep_init(&run.sweep);
    run.sweep.task = (struct task){.step = step, .done = done};
    task_start(&run.sweep.task);
}

void retention_restart(void)
{
    if (job_counts->finished == 0)
        return;
    expect_expiry(clock_wall_ms());
    arm(false);
}

static void on_job_changed(UNUSED struct watch *watch, const struct job *job, enum job_state from)
{
    const bool was_final = from != STATE_NEW && state_is_final(from);
    if (was_final != state_is_final(job_state(job)))
        excess_count(job, was_final ? -1 : 1);
    if (!state_is_final(job_state(job)))
        return;
    const int64_t now = clock_wall_ms();
    expect_expiry_of(now);
    if (kept_expired)
        expect_expiry(now + slack());
    arm(excess_is_possible());
}

void retention_start(void)
{
    static struct watch ends = {.changed = on_job_changed};
    watch_add(&ends);
    if (job_counts->finished > 0)
        rest_until = clock_wall_ms() + REST_AT_START;
    retention_restart();
}

void retention_pin(struct retention_pin *pin)
{
    pin->active = true;
    LIST_INSERT_HEAD(&pins, pin, link);
}

void retention_unpin(struct retention_pin *pin)
{
    if (pin->active)
        LIST_REMOVE(pin, link);
    if (pin->used)
        retention_restart();
    pin->active = pin->used = false;
}
