/* The back end that hands jobs to Slurm. executor.h describes an attempt's steps. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/outcome_reason.h"
#include "daemon/backend/slurm/monitor.h"
#include "daemon/backend/slurm/submit.h"

/* Signals are dropped while this much waits for a spool that does not answer. */
#define CONTROL_BYTES_MAX 8192

static bool slurm_init(uv_loop_t *loop, UNUSED struct error *error)
{
    intents_init(loop);
    squeue_init(loop);
    return true;
}

static struct executor *slurm_spawn(const struct executor_setup *setup, UNUSED struct error *error)
{
    struct executor *executor = xcalloc(1, sizeof *executor);

    executor->setup = *setup;
    executor->setup.pool = executor->pool = xstrdup(setup->pool);
    uv_timer_init(setup->loop, &executor->timer);
    executor->timer.data = executor;
    return executor;
}

static void slurm_stop(struct executor *executor, enum ending ending)
{
    if (!executor->attempt.step || executor->attempt.stop)
        return;
    executor->attempt.stop = ending;
    executor->attempt.stopped_at = uv_now(executor->setup.loop);
    buffer_printf(&executor->attempt.control, "stop %s\n", ending_names[ending]);
    executor_wake(executor);
}

static void slurm_signal(struct executor *executor, int number)
{
    if (!executor->attempt.step || executor->attempt.control.length > CONTROL_BYTES_MAX)
        return;
    buffer_printf(&executor->attempt.control, "signal %d\n", number);
    executor_wake(executor);
}

static pid_t slurm_pid(UNUSED const struct executor *executor)
{
    return 0;
}

static bool slurm_describe(const struct executor *executor, struct buffer *text)
{
    const struct slurm_attempt *attempt = &executor->attempt;
    const char *squeue_error = attempt->watcher.open ? squeue_last_error() : NULL;
    const int64_t id = attempt->intent.header.slurm_id;

    if (!id)
        buffer_printf(text, "it is being submitted to Slurm");
    else if (attempt->report.started_at)
        buffer_printf(text, "Slurm job %" PRId64 " %s on %s", id,
                      attempt->report.done ? "has ended" : "is running", attempt->report.node);
    else if (strcmp(attempt->listing.state, "PENDING") == 0)
        buffer_printf(text, "Slurm job %" PRId64 " is pending (%s)", id, attempt->listing.reason);
    else
        buffer_printf(text, "Slurm job %" PRId64 " has yet to begin", id);
    if (squeue_error)
        buffer_printf(text, "; Slurm does not answer: %s", squeue_error);
    else if (attempt->last_error[0])
        buffer_printf(text, "; %s", attempt->last_error);
    return attempt->report.started_at;
}

static void slurm_settle(struct executor *executor)
{
    intent_discard(executor->setup.serial);
}

static void on_released(uv_handle_t *timer)
{
    struct executor *executor = timer->data;

    free(executor->pool);
    free(executor);
}

static void slurm_release(struct executor *executor)
{
    executor_reset(executor);
    uv_close((uv_handle_t *)&executor->timer, on_released);
}

/* The intent is flushed before sbatch runs, so it can be trusted after a reboot too. */
static enum recovery slurm_recover(const struct executor_setup *setup, const struct claim *claim,
                                   struct executor **adopted, struct outcome *outcome)
{
    struct intent intent = {0};
    const int result = intent_load(intent_path(setup->serial), &intent);

    if (result < 0 && result != -ENOENT) {
        *outcome = outcome_without_status(ENDING_LOST);
        outcome_add_reason(outcome, "the record of its Slurm job cannot be read: %s",
                           strerror(-result));
        return RECOVERY_ENDED;
    }
    if (!intent.header.may_run || intent.header.job != claim->job ||
        intent.header.attempt != claim->attempt) {
        intent_free(&intent);
        return RECOVERY_NOT_STARTED;
    }
    struct executor *executor = *adopted = slurm_spawn(setup, NULL);
    executor->attempt.intent = intent;
    output_resume(&executor->attempt.copy, &intent.header);
    monitor_start(executor);
    return RECOVERY_ALIVE;
}

const struct backend slurm_backend = {
    .init = slurm_init,
    .disown = intents_disown,
    .spawn = slurm_spawn,
    .run = submit_start,
    .stop = slurm_stop,
    .signal = slurm_signal,
    .pid = slurm_pid,
    .describe = slurm_describe,
    .settle = slurm_settle,
    .release = slurm_release,
    .recover = slurm_recover,
    .forget = intent_discard,
    .forget_others = intent_discard_others,
};
