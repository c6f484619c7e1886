#include "daemon/backend/slurm/submit.h"

#include <errno.h>
#include <stdlib.h>

#include "common/fault.h"
#include "daemon/backend/slurm/batch_job.h"
#include "daemon/backend/slurm/monitor.h"
#include "daemon/backend/worker_program.h"

EMBED_SCRIPT(prepare);
EMBED_SCRIPT(wrapper);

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

static void note_output(struct executor *executor, const struct buffer *output)
{
    executor_note_error(executor, "%s", script_message(output));
}

static void on_submitted(void *owner, int status, const struct buffer *output)
{
    struct executor *executor = owner;
    struct allocation *allocation = &executor->allocation;

    allocation->script = NULL;
    fault_point("slurm-submitted");
    allocation->last_error[0] = '\0';
    allocation->intent.header.slurm_id = status == 0 ? find_id(buffer_text(output)) : 0;
    if (allocation->intent.header.slurm_id) {
        intent_update(&allocation->intent);
    } else {
        note_output(executor, output);
        allocation->refusal = listing_judge_refusal(status, buffer_text(output));
        allocation->over = allocation->refusal != REFUSAL_UNSURE;
    }
    fault_point("slurm-noted");
    buffer_free(&allocation->sbatch);
    if (!executor_reuses(executor)) {
        executor->attempt.handed = true;
        buffer_free(&executor->attempt.request);
    }
    monitor_start(executor);
}

/* Its output is held back, so that our death cannot end sbatch with SIGPIPE. */
static void run_sbatch(struct executor *executor)
{
    const struct script_options options = {
        .text = "said=$(timeout -k 5 120 sbatch \"$@\" 2>&1); status=$?\n"
                "printf '%s\\n' \"$said\"; exit $status",
        .words = &executor->allocation.sbatch,
        .run_as = &executor->allocation.intent.run_as,
        .lock = executor->allocation.intent.path.text,
        .callback = on_submitted,
    };

    executor_run_script(executor, options);
    fault_point("slurm-submitting");
}

static void flush_intent(struct executor *executor);

static void on_prepared_or_flushed(void *owner, int status, const struct buffer *output)
{
    struct executor *executor = owner;
    struct allocation *allocation = &executor->allocation;
    const bool flushing = allocation->step == flush_intent;

    allocation->script = NULL;
    fault_point(flushing ? "slurm-flushed" : "slurm-prepared");
    if (status == 0) {
        allocation->step = flushing ? run_sbatch : flush_intent;
        executor_wake(executor);
        return;
    }
    note_output(executor, output);
    if (!flushing && status > 0)
        executor_refuse(executor,
                        executor_failure(executor, ENDING_NOT_RUN, "cannot write to slurm.spool"));
    else
        executor_leave(executor);
}

static void prepare_folder(struct executor *executor)
{
    AUTO_BUFFER struct buffer wrapper = {0};
    const struct intent *intent = &executor->allocation.intent;
    const struct slurm_attempt *attempt = executor_reuses(executor) ? NULL : &executor->attempt;
    const struct script_options options = {
        .text = prepare_sh,
        .words = &intent->folder,
        .run_as = &intent->run_as,
        .inputs = {attempt ? &attempt->request : NULL, &wrapper},
        .input_file = attempt && attempt->upload.length ? attempt->upload.data : NULL,
        .lock = intent->path.text,
        .callback = on_prepared_or_flushed,
    };

    buffer_set_text(&wrapper, wrapper_sh);
    executor_run_script(executor, options);
}

static void leave_unwritten(struct executor *executor, int result)
{
    executor_note_error(executor, "cannot write to the state folder: %s", strerror(-result));
    executor_leave(executor);
}

static void write_intent(struct executor *executor)
{
    if (worker_program_open() < 0) {
        executor_note_error(executor, "cannot open %s: %s", worker_program_path(), strerror(errno));
        executor_leave(executor);
        return;
    }
    intent_discard(executor->setup.serial);
    const int result = intent_create(executor->setup.serial, &executor->allocation.intent);
    if (result < 0) {
        leave_unwritten(executor, result);
        return;
    }
    fault_point("slurm-recorded");
    executor->allocation.step = prepare_folder;
    prepare_folder(executor);
}

static void flush_intent(struct executor *executor)
{
    AUTO_BUFFER struct buffer words = {0};
    struct intent *intent = &executor->allocation.intent;
    const struct script_options options = {.text = "sync \"$1\" " INTENT_FOLDER " .",
                                           .words = &words,
                                           .callback = on_prepared_or_flushed};

    buffer_append_word(&words, intent->path.text);
    intent->header.may_run = intent->header.in_slurm = true;
    const int result = intent_update(intent);
    if (result < 0)
        leave_unwritten(executor, result);
    else
        executor_run_script(executor, options);
}

void submit_start(struct executor *executor, const struct pool_settings *settings,
                  const struct account *account, const struct launch *launch)
{
    struct allocation *allocation = &executor->allocation;

    batch_job_build(settings, account, launch, &allocation->intent, &allocation->sbatch);
    allocation->step = write_intent;
    executor_wake(executor);
}
