/* The real engine and store, with a fake clock and a fake back end whose jobs end when told to. */
#pragma once

#include <sys/syscall.h>

#include "daemon/backend/backend.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/job_ids.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/submit.h"
#include "tests/unit/scratch.h"

#define RIG_JOBS 64

struct executor {
    struct executor_setup setup;
    int64_t job;
};

/* What the back end knows of each job's latest attempt. It outlasts a restart, as workers do. */
static struct {
    struct executor *executor;
    enum recovery found;
    struct outcome outcome;
    enum ending told; /* to stop */
} attempts[RIG_JOBS];
static struct buffer starts; /* the jobs in the order of their start: "1 3 2 " */
static int64_t elapsed_ms;
static uv_loop_t loop;

/* Replaces libc's, also for libuv. It moves only when a test moves it. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static struct timespec origins[CLOCK_TAI + 1];
    if (!origins[clock_id].tv_sec)
        syscall(SYS_clock_gettime, clock_id, &origins[clock_id]);
    *tp = (struct timespec){origins[clock_id].tv_sec + 3600 + elapsed_ms / 1000,
                            elapsed_ms % 1000 * 1000000};
    return 0;
}

static struct executor *fake_spawn(const struct executor_setup *setup, struct error *error)
{
    (void)error;
    struct executor *executor = xcalloc(1, sizeof(*executor));
    executor->setup = *setup;
    return executor;
}

static void fake_run(struct executor *executor, const struct launch *launch)
{
    ck_assert(launch->job < RIG_JOBS && !executor->job && !attempts[launch->job].executor);
    ck_assert_msg(!store_pending(engine->store), "a job starts before that is committed");
    executor->job = launch->job;
    attempts[launch->job].executor = executor;
    attempts[launch->job].found = RECOVERY_ALIVE;
    buffer_printf(&starts, "%lld ", (long long)launch->job);
}

static void fake_stop(struct executor *executor, enum ending ending)
{
    attempts[executor->job].told = ending;
}

static bool fake_describe(const struct executor *executor, struct buffer *text)
{
    (void)executor;
    (void)text;
    return true;
}

static void fake_release(struct executor *executor)
{
    attempts[executor->job].executor = NULL;
    free(executor);
}

static enum recovery fake_recover(const struct executor_setup *setup, const struct claim *claim,
                                  struct executor **executor, struct outcome *outcome)
{
    *outcome = attempts[claim->job].outcome;
    if (attempts[claim->job].found == RECOVERY_ALIVE) {
        attempts[claim->job].executor = *executor = fake_spawn(setup, NULL);
        (*executor)->job = claim->job;
    }
    return attempts[claim->job].found;
}

static void fake_forget(int64_t serial)
{
    (void)serial;
}

static void fake_forget_others(bool (*keep)(int64_t serial))
{
    (void)keep;
}

const struct backend *backend_get(enum backend_kind kind)
{
    static const struct backend backend = {
        .spawn = fake_spawn,
        .run = fake_run,
        .stop = fake_stop,
        .describe = fake_describe,
        .release = fake_release,
        .recover = fake_recover,
        .forget = fake_forget,
        .forget_others = fake_forget_others,
    };
    (void)kind;
    return &backend;
}

bool backends_start(uv_loop_t *unused, struct error *error)
{
    (void)unused;
    (void)error;
    return true;
}

void backends_disown(void)
{
}

static bool always(void)
{
    return true;
}

/* Returns whether the daemon would exit. */
static bool turn(void)
{
    struct error error;
    uv_run(&loop, UV_RUN_NOWAIT);
    engine_begin_turn();
    const bool last = engine_end_turn(always);
    ck_assert_msg(engine_commit(last, &error), "%s", error.message);
    return last;
}

/* Turns the loop until nothing more happens. */
static bool settle(void)
{
    while (!turn())
        if (!engine_is_busy() && loop.active_reqs.count == 0)
            return false;
    return true;
}

static void start_engine(void)
{
    static char config[] = "poold.yaml", socket[] = "none";
    static struct paths paths = {config, scratch_path, socket, .config_named = true};
    struct config_report report = {0};
    struct error error;
    uv_loop_init(&loop);
    struct config *loaded = config_load(config, true, &report);
    ck_assert_msg(loaded, "%s", buffer_text(&report.errors));
    config_report_free(&report);
    ck_assert_msg(engine_open(&loop, &paths, loaded, false, &error), "%s", error.message);
    engine_start();
    settle();
}

/* Like a crash, it drops what is not committed, and leaves the jobs running. */
static void close_engine(void)
{
    engine_close();
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static void open_rig(const char *config)
{
    scratch_enter();
    FILE *file = fopen("poold.yaml", "we");
    ck_assert(file && fputs(config, file) >= 0 && fclose(file) == 0);
    start_engine();
}

static void close_rig(void)
{
    close_engine();
    buffer_free(&starts);
    scratch_leave();
}

/* Submits a job with these fields, given as the members of a JSON object, and commits nothing. */
static void offer_job(const char *members)
{
    AUTO_FREE char *text = xasprintf("{%s}", members);
    json_auto_t *fields = json_loads(text, 0, NULL);
    json_object_set_new(fields, "command", json_string("true"));
    struct job_spec spec = {0};
    struct admission admission;
    struct error error = {0};
    ck_assert(fields_read(fields, &(struct field_target){&job_fields, &spec}, 1, &error));
    fields_default(&job_fields, &spec);
    const struct submission submission = {.spec = &spec, .uid = engine->account.uid};
    ck_assert_msg(submit_job(&submission, &admission, &error), "%s", error.message);
    fields_free(&job_fields, &spec);
}

static void submit(const char *members)
{
    offer_job(members);
    outbox_demand_commit(); /* as its reply would */
    settle();
}

/* The job's process ends. If a daemon is there to hear it, it has not yet acted on it. */
static void exit_job(int64_t job, int code)
{
    struct executor *executor = attempts[job].executor;
    attempts[job].found = RECOVERY_ENDED;
    attempts[job].outcome = (struct outcome){.ending = attempts[job].told, .exit_code = code};
    attempts[job].told = ENDING_NATURAL;
    attempts[job].executor = NULL;
    if (!executor)
        return;
    executor->job = 0;
    executor->setup.events->ended(executor->setup.owner, &attempts[job].outcome);
}

static void finish(int64_t job, int code)
{
    ck_assert(attempts[job].executor);
    exit_job(job, code);
    settle();
}

static void kill_worker(int64_t job, enum recovery found)
{
    const struct executor_setup setup = attempts[job].executor->setup;
    attempts[job].found = found;
    attempts[job].outcome = (struct outcome){.ending = ENDING_LOST, .exit_code = -1};
    setup.events->gone(setup.owner, NULL);
    settle();
}

static void advance(int64_t milliseconds)
{
    elapsed_ms += milliseconds;
    settle();
}

/* The stored state of each job, in order of id. */
static const char *states(void)
{
    static char text[RIG_JOBS * 16];
    char *end = text;
    *end = '\0';
    for (int64_t id = 1; id <= job_ids_last(); id++) {
        enum job_state state;
        const bool found = store_job_state(engine->store, id, ANY_USER, &state);
        end = stpcpy(stpcpy(end, id > 1 ? " " : ""), found ? state_name(state) : "pruned");
    }
    return text;
}
