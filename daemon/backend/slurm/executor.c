#include "daemon/backend/slurm/executor.h"

#include <errno.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/outcome_reason.h"

#define RETRY_MS 1000
#define PAUSE_LEAST_MS 50
#define PAUSE_MOST_MS 1000
/* Each slot lengthens the longest pause, which bounds the rate of visits in a large pool. */
#define PAUSE_PER_SLOT_MS 50
/* The visitor's process is not kept through a longer pause. */
#define PAUSE_WITH_VISITOR_MS 500
#define VISITS_PER_LEASE 4

static void on_timer(uv_timer_t *timer)
{
    struct executor *executor = timer->data;
    const struct allocation *allocation = &executor->allocation;

    if (allocation->script || allocation->visitor.busy)
        return;
    if (executor->attempt.stop && !executor->attempt.handed)
        executor_leave(executor);
    else if (*allocation->failure.reason && executor_is_busy(executor))
        executor_end(executor, allocation->failure);
    else if (allocation->step)
        allocation->step(executor);
}

void executor_sleep(struct executor *executor, uint64_t milliseconds)
{
    uv_timer_start(&executor->timer, on_timer, milliseconds, 0);
}

void executor_wake(struct executor *executor)
{
    executor->pause = 0;
    executor_sleep(executor, 0);
}

void executor_back_off(struct executor *executor)
{
    struct allocation *allocation = &executor->allocation;
    const uint64_t lease = (uint64_t)allocation->intent.header.lease;
    const uint64_t most = PAUSE_MOST_MS + (uint64_t)executor->setup.slot * PAUSE_PER_SLOT_MS;
    const uint64_t least = allocation->ready ? 1 : PAUSE_LEAST_MS;

    executor->pause = MIN(MAX(executor->pause + executor->pause / 4 + 1, least),
                          lease ? MIN(most, lease / VISITS_PER_LEASE) : most);
    if (executor->pause > PAUSE_WITH_VISITOR_MS)
        visitor_close(&allocation->visitor);
    executor_sleep(executor, executor->pause);
}

void executor_note_error(struct executor *executor, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    for (char *end = text.data; end && (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    snprintf(executor->allocation.last_error, sizeof executor->allocation.last_error, "%s",
             buffer_text(&text));
}

static void retry_later(struct executor *executor)
{
    executor_note_error(executor, "cannot start a process: %s", strerror(errno));
    executor_sleep(executor, RETRY_MS);
}

void executor_run_script(struct executor *executor, struct script_options options)
{
    options.owner = executor;
    executor->allocation.script = script_start(executor->setup.loop, &options);
    if (!executor->allocation.script)
        retry_later(executor);
}

void executor_visit(struct executor *executor, struct visit *visit, const char *upload)
{
    struct allocation *allocation = &executor->allocation;

    visit->folder = allocation->intent.folder;
    visit->settled = allocation->settled;
    visit->touch =
        executor_reuses(executor) && executor_now(executor) - allocation->shown_at >= PAUSE_MOST_MS;
    if (!visitor_begin(&allocation->visitor, executor->setup.loop, &allocation->intent.run_as,
                       upload, visit)) {
        retry_later(executor);
        return;
    }
    allocation->settled = (struct spool_name){0};
    allocation->last_visit = allocation->over;
    if (visit->touch)
        allocation->shown_at = executor_now(executor);
}

struct placement executor_placement(const struct executor *executor)
{
    const struct allocation *allocation = &executor->allocation;
    const struct report *report =
        executor->attempt.report.started_at ? &executor->attempt.report : &allocation->report;
    struct placement placement = {.id = allocation->intent.header.slurm_id,
                                  .started_at = report->started_at};

    snprintf(placement.node, sizeof placement.node, "%s", report->node);
    if (listing_is(&allocation->listing, "RUNNING") && allocation->listing.ends_at != UNBOUNDED)
        placement.ends_at =
            clock_wall_ms() + allocation->listing.ends_at - (int64_t)executor_now(executor);
    return placement;
}

static void drop_attempt(struct slurm_attempt *attempt)
{
    buffer_free(&attempt->request);
    buffer_free(&attempt->upload);
    buffer_free(&attempt->control);
    *attempt = (struct slurm_attempt){0};
}

void executor_reset(struct executor *executor)
{
    struct allocation *allocation = &executor->allocation;

    drop_attempt(&executor->attempt);
    if (allocation->script)
        script_detach(allocation->script);
    visitor_close(&allocation->visitor);
    squeue_unwatch(&allocation->watcher);
    intent_free(&allocation->intent);
    buffer_free(&allocation->sbatch);
    *allocation = (struct allocation){0};
}

/* Says in the intent whether its discard must cancel anything. */
static void write_off(struct allocation *allocation)
{
    allocation->intent.header.in_slurm &=
        allocation->held || !(allocation->over || allocation->done);
    intent_update(&allocation->intent);
}

void executor_end(struct executor *executor, struct outcome outcome)
{
    struct allocation *allocation = &executor->allocation;

    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome.streams[stream] =
            output_total(&executor->attempt.copy, stream, executor->attempt.report.sizes[stream]);
    if (!executor_reuses(executor) || allocation->over)
        write_off(allocation);
    if (executor_reuses(executor)) {
        drop_attempt(&executor->attempt);
        allocation->spent |= allocation->step && (allocation->over || allocation->doomed);
        allocation->unsettled = true;
        executor_sleep(executor, PAUSE_LEAST_MS);
    } else {
        executor_reset(executor);
    }
    executor->setup.events->ended(executor->setup.owner, &outcome);
}

void executor_refuse(struct executor *executor, struct outcome outcome)
{
    struct allocation *allocation = &executor->allocation;

    allocation->failure = outcome;
    allocation->failure.finished_at = 0;
    allocation->step = NULL;
    /* A final refusal stands for more than one job, since Slurm would only repeat it. */
    allocation->spent |= executor_is_busy(executor) || allocation->refusal != REFUSAL_FINAL;
    visitor_close(&allocation->visitor);
    squeue_unwatch(&allocation->watcher);
    write_off(allocation);
    if (executor_is_busy(executor))
        executor_end(executor, outcome);
    else
        executor->setup.events->failed(executor->setup.owner, outcome.reason);
}

struct outcome executor_failure(const struct executor *executor, enum ending ending,
                                const char *what)
{
    struct outcome outcome = outcome_without_status(ending);

    outcome_add_reason(&outcome, "%s: %s", what, executor->allocation.last_error);
    return outcome;
}

/* On `gone` the owner calls recover(), which finds the intent no longer `may_run`. If the update
 * fails, recover() adopts the job, and we get here again. */
void executor_leave(struct executor *executor)
{
    struct allocation *allocation = &executor->allocation;
    AUTO_FREE char *why = xasprintf("%s%s", allocation->refusal ? "Slurm refuses for now: " : "",
                                    allocation->last_error);

    if (executor->attempt.stop == ENDING_CANCELLED && executor_reuses(executor)) {
        executor_end(executor, outcome_without_status(ENDING_CANCELLED));
        return;
    }
    allocation->intent.header.may_run = false;
    write_off(allocation);
    executor_reset(executor);
    executor->setup.events->gone(executor->setup.owner, why);
}
