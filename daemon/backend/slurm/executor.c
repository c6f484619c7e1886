#include "daemon/backend/slurm/executor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/log.h"
#include "common/outcome_reason.h"

#define SCRIPT_RETRY_MS 1000

static void on_timer(uv_timer_t *timer)
{
    struct executor *executor = timer->data;

    if (!executor->attempt.step || executor->attempt.script)
        return;
    if (executor->attempt.stop && !executor->attempt.watcher.open)
        executor_requeue(executor); /* it was stopped before sbatch ran */
    else
        executor->attempt.step(executor);
}

void executor_sleep(struct executor *executor, uint64_t milliseconds)
{
    uv_timer_start(&executor->timer, on_timer, milliseconds, 0);
}

void executor_wake(struct executor *executor)
{
    executor->attempt.pause = 0;
    executor_sleep(executor, 0);
}

void executor_run_script(struct executor *executor, struct script_options options)
{
    options.owner = executor;
    executor->attempt.script = script_start(executor->setup.loop, &options);
    if (executor->attempt.script)
        return;
    snprintf(executor->attempt.last_error, sizeof executor->attempt.last_error,
             "cannot start a process: %s", strerror(errno));
    executor_sleep(executor, SCRIPT_RETRY_MS);
}

void executor_reset(struct executor *executor)
{
    if (executor->attempt.script)
        script_detach(executor->attempt.script);
    squeue_unwatch(&executor->attempt.watcher);
    intent_free(&executor->attempt.intent);
    batch_job_free(&executor->attempt.job);
    buffer_free(&executor->attempt.control);
    executor->attempt = (struct slurm_attempt){0};
}

void executor_end(struct executor *executor, struct outcome outcome)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome.streams[stream] =
            output_total(&executor->attempt.copy, stream, executor->attempt.report.sizes[stream]);
    executor_reset(executor);
    executor->setup.events->ended(executor->setup.owner, &outcome);
}

void executor_fail(struct executor *executor, enum ending ending, const char *what)
{
    struct outcome outcome = outcome_without_status(ending);

    outcome_add_reason(&outcome, "%s: %s", what, executor->attempt.last_error);
    executor_end(executor, outcome);
}

/* On `gone` the owner calls recover(), which finds the intent no longer `may_run`. If the update
 * fails, recover() adopts the job, and we get here again. */
void executor_requeue(struct executor *executor)
{
    if (executor->attempt.stop == ENDING_CANCELLED) {
        executor_end(executor, outcome_without_status(ENDING_CANCELLED));
        return;
    }
    if (executor->attempt.last_error[0])
        log_warning("pool %s: job %" PRId64 " goes back to the queue: %s", executor->pool,
                    executor->attempt.intent.header.job, executor->attempt.last_error);
    executor->attempt.intent.header.may_run = false;
    intent_update(&executor->attempt.intent);
    executor_reset(executor);
    executor->setup.events->gone(executor->setup.owner);
}
