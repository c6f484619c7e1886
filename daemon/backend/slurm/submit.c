#include "daemon/backend/slurm/submit.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/fault.h"
#include "daemon/backend/slurm/monitor.h"

#define STATUS_TIMED_OUT 124
#define STATUS_NOT_FOUND 127

EMBED_SCRIPT(prepare);
EMBED_SCRIPT(wrapper);

/* Whether sbatch failed for a reason that is not the job's fault. Slurm may then have the job. */
static bool is_transient(int status, const char *message)
{
    static const char *const signs[] = {
        "Unable to contact", "timed out",     "Zero Bytes",     "temporarily",
        "Connection re",     "Communication", "authentication", "standby mode",
        "MaxSubmit",         "try again",     "Broken pipe",    "not connected",
    };

    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strcasestr(message, signs[i]))
            return true;
    return status <= 0 || status == STATUS_TIMED_OUT || status > STATUS_NOT_FOUND;
}

/* Warnings may come before the line `ID` or `ID;CLUSTER`. */
static int64_t find_id(const char *output)
{
    for (const char *line = output; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const size_t digits = strspn(line, "0123456789");

        if (digits > 0 && (line[digits] == '\n' || line[digits] == ';'))
            return strtoll(line, NULL, 10);
    }
    return 0;
}

static void on_submitted(void *owner, int status, const struct buffer *output)
{
    struct executor *executor = owner;
    struct slurm_attempt *attempt = &executor->attempt;

    executor->attempt.script = NULL;
    fault_point("slurm-submitted");
    attempt->last_error[0] = '\0';
    attempt->intent.header.slurm_id = status == 0 ? find_id(buffer_text(output)) : 0;
    if (attempt->intent.header.slurm_id) {
        intent_update(&attempt->intent);
    } else {
        script_message(output, attempt->last_error, sizeof attempt->last_error);
        attempt->over = attempt->refused = !is_transient(status, buffer_text(output));
    }
    fault_point("slurm-noted");
    batch_job_free(&attempt->job);
    monitor_start(executor);
}

/* Its output is held back, so that our death cannot end sbatch with SIGPIPE. */
static void run_sbatch(struct executor *executor)
{
    const struct script_options options = {
        .text = "said=$(timeout -k 5 120 sbatch \"$@\" 2>&1); status=$?\n"
                "printf '%s\\n' \"$said\"; exit $status",
        .words = &executor->attempt.job.sbatch,
        .run_as = &executor->attempt.intent.run_as,
        .lock = executor->attempt.intent.path.text,
        .callback = on_submitted,
    };

    executor_run_script(executor, options);
    fault_point("slurm-submitting");
}

static void flush_intent(struct executor *executor);

static void on_prepared_or_flushed(void *owner, int status, const struct buffer *output)
{
    struct executor *executor = owner;
    struct slurm_attempt *attempt = &executor->attempt;
    const bool flushing = attempt->step == flush_intent;

    attempt->script = NULL;
    fault_point(flushing ? "slurm-flushed" : "slurm-prepared");
    if (status == 0) {
        attempt->step = flushing ? run_sbatch : flush_intent;
        executor_wake(executor);
        return;
    }
    script_message(output, attempt->last_error, sizeof attempt->last_error);
    if (!flushing && status > 0)
        executor_fail(executor, ENDING_NOT_RUN, "cannot write to slurm.spool");
    else
        executor_requeue(executor);
}

static void prepare_folder(struct executor *executor)
{
    AUTO_BUFFER struct buffer wrapper = {0};
    const struct slurm_attempt *attempt = &executor->attempt;
    const struct script_options options = {
        .text = prepare_sh,
        .words = &attempt->intent.folder,
        .run_as = &attempt->intent.run_as,
        .inputs = {&attempt->job.input, &attempt->job.settings, &wrapper},
        .input_file = attempt->job.input_file.length ? attempt->job.input_file.data : NULL,
        .lock = attempt->intent.path.text,
        .callback = on_prepared_or_flushed,
    };

    buffer_set_text(&wrapper, wrapper_sh);
    executor_run_script(executor, options);
}

static void write_intent(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;

    intent_discard(executor->setup.serial);
    const int result = intent_create(executor->setup.serial, &attempt->intent);
    if (result < 0) {
        snprintf(attempt->last_error, sizeof attempt->last_error,
                 "cannot write to the state folder: %s", strerror(-result));
        executor_requeue(executor);
        return;
    }
    fault_point("slurm-recorded");
    attempt->step = prepare_folder;
    prepare_folder(executor);
}

static void flush_intent(struct executor *executor)
{
    AUTO_BUFFER struct buffer words = {0};
    const struct script_options options = {.text = "sync \"$1\" " INTENT_FOLDER " .",
                                           .words = &words,
                                           .callback = on_prepared_or_flushed};

    buffer_append_word(&words, executor->attempt.intent.path.text);
    executor->attempt.intent.header.may_run = true;
    if (intent_update(&executor->attempt.intent) < 0)
        executor_requeue(executor);
    else
        executor_run_script(executor, options);
}

void submit_start(struct executor *executor, const struct launch *launch)
{
    batch_job_build(launch, &executor->setup, &executor->attempt.intent, &executor->attempt.job);
    executor->attempt.step = write_intent;
    executor_wake(executor);
}
