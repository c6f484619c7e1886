#include "daemon/backend/slurm/monitor.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/fault.h"

#define STATUS_FOLDER_MISSING 66
#define PAUSE_MIN_MS 100
#define PAUSE_MAX_MS 1000
/* Each slot lengthens the longest pause, which bounds the rate of polls in a large pool. */
#define PAUSE_PER_SLOT_MS 50

EMBED_SCRIPT(poll);

static void announce_placement(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;
    struct placement placement = {.id = attempt->intent.header.slurm_id,
                                  .started_at = attempt->report.started_at};

    snprintf(placement.node, sizeof placement.node, "%s", attempt->report.node);
    if (placement.id == attempt->announced.id &&
        (attempt->announced.started_at || !placement.started_at))
        return;
    attempt->announced = placement;
    executor->setup.events->placed(executor->setup.owner, &placement);
}

static void learn_id(struct executor *executor, int64_t id)
{
    if (!id || executor->attempt.intent.header.slurm_id)
        return;
    executor->attempt.intent.header.slurm_id = id;
    executor->attempt.last_error[0] = '\0';
    intent_update(&executor->attempt.intent);
}

static void on_answered(struct squeue_watcher *watcher, const struct listing *listing)
{
    struct executor *executor = CONTAINER_OF(watcher, struct executor, attempt.watcher);
    struct slurm_attempt *attempt = &executor->attempt;

    if (!listing || attempt->over)
        return;
    const bool changed = strcmp(listing->state, attempt->listing.state) != 0;
    const bool overdue = attempt->stop && uv_now(executor->setup.loop) - attempt->stopped_at >
                                              (uint64_t)attempt->intent.header.stop_timeout;
    attempt->listing = *listing;
    learn_id(executor, listing->id);
    attempt->over = listing_is_over(listing);
    attempt->cancel_due = !attempt->over && (attempt->report.claimant == CLAIMANT_FENCE || overdue);
    if (changed || attempt->over || attempt->cancel_due)
        executor_wake(executor);
}

static void conclude(struct executor *executor)
{
    const struct slurm_attempt *attempt = &executor->attempt;
    const bool never_began = attempt->report.claimant == CLAIMANT_FENCE;

    fault_point("slurm-concluding");
    if (never_began && attempt->refused && !attempt->stop)
        executor_fail(executor, ENDING_NOT_RUN, "Slurm refused it");
    else if (never_began && (attempt->stop || !attempt->intent.header.slurm_id))
        executor_requeue(executor);
    else
        executor_end(executor, report_judge(&attempt->report, &attempt->listing));
}

static void back_off(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;
    const bool pending =
        !attempt->report.started_at && strcmp(attempt->listing.state, "PENDING") == 0;
    const uint64_t most =
        (PAUSE_MAX_MS + (uint64_t)executor->setup.slot * PAUSE_PER_SLOT_MS) * (pending ? 10 : 1);

    attempt->pause = MIN(MAX(attempt->pause + attempt->pause / 4, PAUSE_MIN_MS), most);
    executor_sleep(executor, attempt->pause);
}

static void take_report(struct executor *executor, const struct report *report)
{
    struct slurm_attempt *attempt = &executor->attempt;
    const bool fenced =
        report->claimant == CLAIMANT_FENCE && attempt->report.claimant != CLAIMANT_FENCE;

    if (fenced || report->done != attempt->report.done)
        squeue_poll_soon();
    attempt->report = *report;
    attempt->final |= attempt->last_poll;
    if (attempt->refused && report->claimant == CLAIMANT_WRAPPER)
        attempt->refused = attempt->over = attempt->final = false;
    learn_id(executor, report->slurm_id);
    if (attempt->intent.header.slurm_id)
        attempt->last_error[0] = '\0';
    buffer_consume(&attempt->control, attempt->control_sent);
    announce_placement(executor);
}

static void on_poll_failed(struct executor *executor, int status, const struct buffer *output)
{
    struct slurm_attempt *attempt = &executor->attempt;

    if (status == STATUS_FOLDER_MISSING)
        snprintf(attempt->last_error, sizeof attempt->last_error, "%s is missing",
                 attempt->intent.folder.data);
    else
        script_message(output, attempt->last_error, sizeof attempt->last_error);
    if (attempt->last_poll &&
        (status == STATUS_FOLDER_MISSING || attempt->stop == ENDING_CANCELLED)) {
        executor_fail(executor, ENDING_LOST, "its result cannot be read");
        return;
    }
    back_off(executor);
}

static void on_polled(void *owner, int status, const struct buffer *output)
{
    struct executor *executor = owner;
    struct slurm_attempt *attempt = &executor->attempt;
    const size_t head = strlen(buffer_text(output)) + 1;
    struct report report;

    executor->attempt.script = NULL;
    if (status != 0 || head > output->length || !report_parse(output->data, &report)) {
        on_poll_failed(executor, status, output);
        return;
    }
    take_report(executor, &report);
    const bool whole = output->length - head == (size_t)attempt->chunk.length;
    if (whole && attempt->chunk.length) {
        attempt->pause = 0;
        if (!output_append(&attempt->copy, &attempt->intent.header, attempt->chunk,
                           output->data + head))
            intent_update(&attempt->intent);
        fault_point("slurm-copied");
    }
    const bool more =
        output_next_chunk(&attempt->copy, &attempt->intent.header, report.sizes, attempt->final)
            .length > 0;
    if (attempt->final && !more)
        conclude(executor);
    else if (attempt->control.length || attempt->cancel_due || attempt->over != attempt->final ||
             (more && whole &&
              (!attempt->chunk.length || attempt->final || attempt->chunk.length >= CHUNK_BYTES)))
        executor_sleep(executor, 0);
    else
        back_off(executor);
}

static void poll_folder(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;
    AUTO_BUFFER struct buffer words = {0};
    const struct script_options options = {
        .text = poll_sh, .words = &words, .run_as = &attempt->intent.run_as, .callback = on_polled};

    attempt->last_poll = attempt->over;
    attempt->control_sent = attempt->control.length;
    attempt->chunk = output_next_chunk(&attempt->copy, &attempt->intent.header,
                                       attempt->report.sizes, attempt->final);
    buffer_append_word(&words, attempt->intent.folder.data);
    buffer_append_word(&words, attempt->over || attempt->stop ? "fence" : "");
    buffer_append_word(&words, buffer_text(&attempt->control));
    buffer_append_word(&words, attempt->chunk.stream == STREAM_STDOUT ? "out" : "err");
    buffer_printf(&words, "%" PRId64 "%c%" PRId64 "%c", attempt->chunk.offset, '\0',
                  attempt->chunk.length, '\0');
    executor_run_script(executor, options);
}

/* If it failed, the next squeue still lists the job, and brings another try. */
static void on_cancelled(void *owner, int status, UNUSED const struct buffer *output)
{
    struct executor *executor = owner;

    executor->attempt.script = NULL;
    if (status == 0)
        squeue_poll_soon();
    executor_wake(executor);
}

static void run_scancel(struct executor *executor)
{
    AUTO_BUFFER struct buffer words = {0};

    executor->attempt.cancel_due = false;
    buffer_printf(&words, "%" PRId64 "%c", executor->attempt.listing.id, '\0');
    executor_run_script(executor,
                        (struct script_options){.text = "timeout 120 scancel \"$1\"",
                                                .words = &words,
                                                .run_as = &executor->attempt.intent.run_as,
                                                .callback = on_cancelled});
}

static void step(struct executor *executor)
{
    announce_placement(executor);
    if (executor->attempt.cancel_due)
        run_scancel(executor);
    else
        poll_folder(executor);
}

void monitor_start(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;

    attempt->step = step;
    attempt->watcher = (struct squeue_watcher){.intent = &attempt->intent, .answered = on_answered};
    squeue_watch(&attempt->watcher);
    executor_wake(executor);
}
