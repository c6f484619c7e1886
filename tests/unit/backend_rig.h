/* Plays the engine's part for one executor of the local back end, with the real worker. */
#pragma once

#include <signal.h>

#include "common/env.h"
#include "common/process.h"
#include "daemon/backend/backend.h"
#include "tests/unit/scratch.h"

/* A shell line that goes on once the test has called open_gate(). */
#define GATE "until test -e gate || ! test -d workers; do sleep 0.01; done"

enum event { EVENT_NONE, EVENT_ENDED, EVENT_GONE };

static const struct backend *backend;
static struct executor *executor;
static struct job_spec spec;
static struct pool_settings settings;
static struct account account;
static struct claim claim = {
    .attempt = 1, .same_boot = true, .socket = "none", .timeout = UNBOUNDED};
static struct outcome outcome;
static enum event event;
static pid_t worker;

static void on_ended(void *owner, const struct outcome *result)
{
    (void)owner;
    outcome = *result;
    event = EVENT_ENDED;
}

static void on_gone(void *owner, UNUSED const char *why)
{
    (void)owner;
    event = EVENT_GONE;
}

static const struct executor_events events = {.ended = on_ended, .gone = on_gone};
static struct executor_setup setup = {.events = &events, .pool = "build", .slot = 3, .serial = 9};

static void set_up(void)
{
    struct error error;

    scratch_enter();
    setup.loop = uv_default_loop();
    ck_assert(backends_start(setup.loop, &error));
    backend = backend_get(BACKEND_LOCAL);
    fields_default(&pool_fields, &settings);
    spec.timeout = spec.kill_grace = spec.max_output = UNBOUNDED;
    buffer_set_text(&spec.cwd, scratch_path);
    executor = backend->spawn(&setup, &error);
    ck_assert_msg(executor, "%s", error.message);
    worker = backend->pid(executor);
}

static void release(void)
{
    if (executor)
        backend->release(executor);
    executor = NULL;
}

static void tear_down(void)
{
    release();
    WAIT_UNTIL(process_start_ticks(worker) == 0);
    uv_run(setup.loop, UV_RUN_DEFAULT);
    backend->forget(setup.serial);
    ck_assert_int_eq(rmdir("workers"), 0);
    scratch_leave();
}

static void set_pool(const char *name, const char *value)
{
    struct error error;
    int index = field_find(&pool_fields, name);

    ck_assert(index >= 0 && field_read_text(&pool_fields, (size_t)index, value, &settings, &error));
}

static void start(const char *line)
{
    buffer_set_text(&spec.command, line);
    field_mark_given(&spec, JOB_COMMAND);
    backend->run(executor, &(struct launch){.job = ++claim.job,
                                            .attempt = 1,
                                            .spec = &spec,
                                            .settings = &settings,
                                            .account = &account,
                                            .pool = "build",
                                            .socket = "/the/socket"});
}

static enum event next_event(void)
{
    for (event = EVENT_NONE; event == EVENT_NONE;)
        uv_run(setup.loop, UV_RUN_ONCE);
    return event;
}

static enum recovery recover(void)
{
    release();
    return backend->recover(&setup, &claim, &executor, &outcome);
}

/* Recovers until the worker is found dead. */
static enum recovery verdict(void)
{
    enum recovery recovery;

    while ((recovery = recover()) == RECOVERY_ALIVE)
        ck_assert_int_eq(next_event(), EVENT_GONE);
    return recovery;
}

static void open_gate(void)
{
    fclose(fopen("gate", "we"));
}

static void check_end(enum ending ending, int exit_code)
{
    ck_assert_int_eq(outcome.ending, ending);
    ck_assert_int_eq(outcome.exit_code, exit_code);
}

static void expect_end(enum ending ending, int exit_code)
{
    ck_assert_int_eq(next_event(), EVENT_ENDED);
    check_end(ending, exit_code);
}
