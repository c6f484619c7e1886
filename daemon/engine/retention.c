#include "daemon/engine/retention.h"

#include "common/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/store/batches.h"

#define REST_LEAST 1000
#define REST_AT_START 3000
#define SLACK_MOST (3600L * 1000)

/* Jobs expire in groups, a little late, since finding them takes a look at all. */
static int64_t slack(const struct engine *engine)
{
    const int64_t part = engine->config->daemon.retain / 20;
    return part < SLACK_MOST ? part : SLACK_MOST;
}

static bool is_over_count(const struct engine *engine, int64_t besides)
{
    return engine->counts.finished - besides > engine->config->daemon.retain_jobs;
}

static void expect_expiry(struct engine *engine, int64_t at)
{
    if (!engine->retention.age_due || at < engine->retention.age_due)
        engine->retention.age_due = at;
}

static void expect_expiry_of(struct engine *engine, int64_t finished_at)
{
    if (engine->config->daemon.retain != UNBOUNDED)
        expect_expiry(engine, finished_at + engine->config->daemon.retain + slack(engine));
}

static bool spare_if_pinned(struct retention *retention, const struct job *job)
{
    struct retention_pin *pin;
    LIST_FOREACH (pin, &retention->pins, link) {
        if (job->id >= pin->ids.first && job->id <= pin->ids.last &&
            (pin->uid == ANY_USER || pin->uid == job->uid) &&
            (!pin->batch || pin->batch == job->batch)) {
            pin->used = true;
            retention->pinned++;
            return true;
        }
    }
    return false;
}

static bool visit(struct engine *engine, struct sweep *sweep, const struct match *match)
{
    struct retention *retention = CONTAINER_OF(sweep, struct retention, sweep);
    const bool expired = retention->began_at - match->finished_at >= engine->config->daemon.retain;
    AUTO_JOB struct job job = {0};
    if (!expired && !is_over_count(engine, retention->pinned)) {
        expect_expiry_of(engine, match->finished_at);
        return retention->by_age;
    }
    if (!store_job_load(engine->store, match->id, &job) || spare_if_pinned(retention, &job) ||
        prune_job(engine, &retention->pruning, &job))
        return true;
    retention->kept_expired |= expired;
    if (!expired)
        expect_expiry_of(engine, match->finished_at);
    return true;
}

static bool step(struct engine *engine, struct task *task)
{
    struct retention *retention = &engine->retention;
    if (retention->reclaiming)
        return store_shrink(engine->store);
    if (prune_must_wait(engine) || sweep_step(engine, task))
        return true;
    if (retention->by_age && engine->config->daemon.retain != UNBOUNDED)
        store_batches_expire(engine->store, retention->began_at - engine->config->daemon.retain);
    retention->reclaiming = store_is_sparse(engine->store);
    return retention->reclaiming;
}

static void on_timer(uv_timer_t *timer);

static void arm(struct engine *engine, bool for_count)
{
    struct retention *retention = &engine->retention;
    const int64_t now = clock_wall_ms();
    int64_t due = for_count ? now + REST_LEAST : 0;
    if (retention->age_due && (!due || retention->age_due < due))
        due = retention->age_due;
    if (due && due < retention->rest_until)
        due = retention->rest_until;
    /* The timer stands still in a suspend, and does not follow a step of the clock. */
    if (due > now + SLACK_MOST)
        due = now + SLACK_MOST;
    if (!due || (retention->timer_due && retention->timer_due <= due))
        return;
    retention->timer_due = due;
    uv_timer_start(&retention->timer, on_timer, due > now ? (uint64_t)(due - now) : 0, 0);
}

static void done(struct engine *engine, struct task *task, const struct error *failure)
{
    (void)task;
    const int64_t now = clock_wall_ms();
    const int64_t took = now - engine->retention.began_at;
    engine->retention.rest_until = now + 4 * took;
    if (!failure)
        arm(engine, false);
}

static void on_timer(uv_timer_t *timer)
{
    struct engine *engine = timer->data;
    struct retention *retention = &engine->retention;
    retention->timer_due = 0;
    if (engine->failing.now || engine->phase != PHASE_RUNNING)
        return;
    if (retention->sweep.task.active) {
        arm(engine, true);
        return;
    }
    retention->began_at = clock_wall_ms();
    retention->by_age = retention->age_due && retention->age_due <= retention->began_at;
    if (retention->by_age) {
        retention->age_due = 0;
        retention->kept_expired = false;
    }
    retention->reclaiming = false;
    retention->pinned = 0;
    retention->pruning = (struct pruning){0};
    retention->sweep =
        (struct sweep){.selector = {.states = STATES_FINAL, .uid = ANY_USER}, .visit = visit};
    sweep_init(engine, &retention->sweep);
    retention->sweep.task = (struct task){.step = step, .done = done};
    task_start(engine, &retention->sweep.task);
}

void retention_restart(struct engine *engine)
{
    if (engine->counts.finished == 0)
        return;
    expect_expiry(engine, clock_wall_ms());
    arm(engine, false);
}

void retention_start(struct engine *engine)
{
    if (engine->counts.finished > 0)
        engine->retention.rest_until = clock_wall_ms() + REST_AT_START;
    retention_restart(engine);
}

void retention_pin(struct engine *engine, struct retention_pin *pin)
{
    pin->active = true;
    LIST_INSERT_HEAD(&engine->retention.pins, pin, link);
}

void retention_unpin(struct engine *engine, struct retention_pin *pin)
{
    if (pin->active)
        LIST_REMOVE(pin, link);
    if (pin->used)
        retention_restart(engine);
    pin->active = pin->used = false;
}

void retention_note_end(struct engine *engine)
{
    const int64_t now = clock_wall_ms();
    expect_expiry_of(engine, now);
    if (engine->retention.kept_expired)
        expect_expiry(engine, now + slack(engine));
    arm(engine, is_over_count(engine, 0));
}
