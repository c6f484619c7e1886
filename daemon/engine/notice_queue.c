#include "daemon/engine/notice_queue.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/env.h"
#include "common/fault.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/process.h"
#include "common/random.h"
#include "daemon/backend/backend.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/task.h"
#include "daemon/engine/users.h"

#define LANES 32
#define LANES_OF_USER 4
#define FIRST_RETRY_MS 1000
#define KILL_GRACE_MS 2000
#define FEEDER_CHECK_MS 500
/* How often the tries that are under way are looked at: less often the longer they take. */
#define PAUSE_LEAST_MS 2
#define PAUSE_MOST_MS 250
/* The timer stands still in a suspend, and does not follow a step of the clock. */
#define SLEEP_MOST_MS 60000
#define SOON_MS 2000

static struct lane {
    int64_t notice; /* 0 if it is free */
    int64_t uid, token;
    struct effect start;
    struct lookup *lookup;
    bool starting;          /* it waits for the commit, or for its user to be looked up */
    struct error hindrance; /* why it could not start, if that has a message */
} lanes[LANES];

static struct task task;
static uv_timer_t timer;
static int64_t began_at; /* of the latest try */
static int64_t next_due; /* of the notices that a free lane could take */

static struct delivery delivery_of(const struct lane *lane)
{
    return (struct delivery){lane - lanes, lane->token};
}

/* It gets the pool's `worker` settings like a job, or a user could escape them by a notice. */
static void launch(struct lane *lane, struct notice *notice, const struct account *account)
{
    static const struct pool_settings none;
    const struct hosted_pool *pool = pools_find(buffer_text(&notice->spec.pool));
    if (pool && pool->defined && !users_check_allowed(notice->uid, pool, &lane->hindrance))
        return;
    struct job_spec spec = notice->spec;
    AUTO_BUFFER struct buffer directory = {0}, env_files = {0};
    job_spec_directory(&spec, account->home, &directory);
    spec.cwd = directory;
    /* They become optional, since the job may have failed for want of one. */
    WORDS_FOREACH (file, &notice->spec.env_file)
        buffer_printf(&env_files, "-%s%c", file + (*file == '-'), 0);
    spec.env_file = env_files;
    spec.cwd_optional = spec.merge_output = true;
    spec.timeout = LIMIT_NOTICE_MS;
    spec.kill_grace = KILL_GRACE_MS;
    spec.leftovers = LEFTOVERS_KEEP; /* sendmail may deliver in the background */
    spec.max_output = UNBOUNDED;
    if (!spec.base_env.length)
        spec.base_env = account->login_env;
    env_add(&notice->variables, "POOLD_SOCKET", engine->paths->socket);
    const struct launch launch = {.spec = &spec,
                                  .settings = pool ? &pool->settings : &none,
                                  .account = account,
                                  .variables = &notice->variables};
    fault_point("before-notice");
    backend_get(BACKEND_LOCAL)->deliver(delivery_of(lane), &launch, &lane->hindrance);
    fault_point("after-notice");
}

static void launch_as(struct lane *lane, const struct account *account)
{
    AUTO_NOTICE struct notice notice = {0};
    lane->starting = false;
    if (!store_notice_load(engine->store, lane->notice, &notice))
        return;
    store_notice_load_spec(engine->store, &notice);
    if (!store_has_failed(engine->store))
        launch(lane, &notice, account);
}

static void on_user_found(void *context, const struct lookup *lookup)
{
    struct lane *lane = context;
    lane->lookup = NULL;
    lane->starting = false;
    users_remember(lookup);
    if (lookup->found)
        launch_as(lane, lookup->other_name ? &lookup->other : &lookup->account);
    else
        lane->hindrance = lookup->error;
}

static void on_committed(struct effect *effect, const struct error *failure)
{
    struct lane *lane = CONTAINER_OF(effect, struct lane, start);
    AUTO_NOTICE struct notice notice = {0};
    if (failure || !store_notice_load(engine->store, lane->notice, &notice))
        lane->starting = false;
    else if (users_is_owner(notice.uid) && !notice.run_as.length)
        launch_as(lane, &engine->account);
    else
        lane->lookup =
            lookup_begin((uid_t)notice.uid, notice.run_as.length ? notice.run_as.data : NULL,
                         on_user_found, lane);
}

static void begin_try(struct lane *lane, struct notice *notice)
{
    notice->state = NOTICE_SENDING;
    notice->lane = lane - lanes;
    notice->token = (int64_t)(random_number() >> 1);
    store_notice_update(engine->store, notice);
    *lane = (struct lane){notice->id, notice->uid, notice->token,
                          .start = {.fire = on_committed, .durable = true}, .starting = true};
    outbox_add(&lane->start);
    began_at = engine_now();
}

static void log_failure(const struct notice *notice)
{
    const char *summary = env_find(&notice->variables, "POOLD_SUMMARY");
    log_warning("%s could not tell that %s; %s: %s",
                notice->channel == CHANNEL_MAIL ? "mail" : "notify", summary ? summary : "",
                notice->state == NOTICE_OWED ? "it will be tried again" : "it is given up",
                buffer_text(&notice->reason));
}

static void end_try(int64_t id, const char *failure)
{
    AUTO_NOTICE struct notice notice = {0};
    if (!store_notice_load(engine->store, id, &notice))
        return;
    notice.tried_at = clock_wall_ms();
    notice.due_at = notice.tried_at + retry_backoff(FIRST_RETRY_MS, notice.tries++);
    notice.state = !failure                            ? NOTICE_SENT
                   : notice.tries < LIMIT_NOTICE_TRIES ? NOTICE_OWED
                                                       : NOTICE_GIVEN_UP;
    buffer_set_text(&notice.reason, failure ? failure : "");
    store_notice_update(engine->store, &notice);
    if (failure && (notice.tries == 1 || notice.state == NOTICE_GIVEN_UP))
        log_failure(&notice);
}

static void check_lane(struct lane *lane)
{
    if (!lane->notice || lane->starting)
        return;
    const enum delivery_state state =
        *lane->hindrance.message
            ? DELIVERY_FAILED
            : backend_get(BACKEND_LOCAL)->check_delivery(delivery_of(lane), &lane->hindrance);
    if (state == DELIVERY_UNDER_WAY)
        return;
    end_try(lane->notice, state == DELIVERY_FAILED ? lane->hindrance.message : NULL);
    lane->notice = 0;
}

/* NULL if there is none, or the user has their share. */
static struct lane *free_lane(int64_t uid)
{
    struct lane *found = NULL;
    int taken = 0;
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        taken += lane->notice && lane->uid == uid;
        found = found || lane->notice ? found : lane;
    }
    return taken < LANES_OF_USER ? found : NULL;
}

/* A batch that has run out of jobs may only have paused. Then its notice is dropped or put off. */
static bool settle_batch(struct notice *notice)
{
    struct batch *batch = store_batch_edit(engine->store, notice->subject.id);
    if (batch && batches_unfinished(batch) > 0) {
        store_notices_withdraw(engine->store, notice->subject, 0);
        return false;
    }
    if (batch && batch->feeder_ticks &&
        process_start_ticks((pid_t)batch->feeder) == (uint64_t)batch->feeder_ticks) {
        notice->due_at = clock_wall_ms() + FEEDER_CHECK_MS;
        store_notice_update(engine->store, notice);
        return false;
    }
    if (batch) {
        batch->had_failure = batches_unsuccessful(batch) > 0;
        batch->first_with_output = 0;
    }
    return true;
}

/* Deals with the user's first notice, and is false if that must wait. */
static bool serve_user(int64_t uid)
{
    struct lane *lane = free_lane(uid);
    AUTO_NOTICE struct notice notice = {0};
    if (!lane ||
        !store_notice_load(engine->store, store_notice_first_due(engine->store, uid), &notice))
        return false;
    /* No wait is that long, unless the clock was set back. */
    const int64_t wait = notice.due_at - clock_wall_ms();
    if (wait > 0 && wait <= retry_backoff(FIRST_RETRY_MS, notice.tries)) {
        next_due = MIN(next_due, notice.due_at);
        return false;
    }
    if (notice.subject.kind != SUBJECT_BATCH || notice.tries > 0 || settle_batch(&notice))
        begin_try(lane, &notice);
    return true;
}

/* Users take turns, so that one whose notices hang holds up no other. */
static bool step(UNUSED struct task *running)
{
    bool served = false;
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++)
        check_lane(lane);
    next_due = INT64_MAX;
    for (int64_t uid = -1; engine->phase < PHASE_LEAVING && !engine->paused &&
                           (uid = store_notices_next_user(engine->store, uid)) >= 0;)
        served |= serve_user(uid);
    return served;
}

static bool has_busy_lane(void)
{
    for (const struct lane *lane = lanes; lane < lanes + LANES; lane++)
        if (lane->notice)
            return true;
    return false;
}

static void on_timer(UNUSED uv_timer_t *fired)
{
    if (!engine->failure)
        task_start(&task);
}

static void done(UNUSED struct task *ended, const struct error *failure)
{
    int64_t pause = MIN(next_due - clock_wall_ms(), SLEEP_MOST_MS);
    if (has_busy_lane())
        pause = MIN(pause, MIN(PAUSE_LEAST_MS + (engine_now() - began_at) / 4, PAUSE_MOST_MS));
    if (!failure && (has_busy_lane() || next_due != INT64_MAX))
        timer_start(&timer, on_timer, pause);
}

void notice_queue_add(const struct notice *notice)
{
    store_notice_add(engine->store, notice);
    task_start(&task);
}

void notice_queue_wake(void)
{
    task_start(&task);
}

void notice_queue_resume(void)
{
    AUTO_NOTICE struct notice notice = {0};
    task.step = step;
    task.done = done;
    began_at = engine_now();
    next_due = INT64_MAX;
    while (
        store_notice_load(engine->store, store_notice_sending(engine->store, notice.id), &notice))
        lanes[(uint64_t)notice.lane % LANES] =
            (struct lane){notice.id, notice.uid, .token = notice.token};
    if (has_busy_lane() || store_notices_next_user(engine->store, -1) >= 0)
        task_start(&task);
}

void notice_queue_unload(void)
{
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        lookup_abandon(lane->lookup);
        *lane = (struct lane){0};
    }
    timer_stop(&timer);
}

bool notice_queue_is_busy(void)
{
    return task.active || has_busy_lane() || next_due <= clock_wall_ms() + SOON_MS;
}
