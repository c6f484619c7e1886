#include "daemon/backend/slurm/monitor.h"

#include <inttypes.h>

#include "common/fault.h"
#include "common/outcome_reason.h"
#include "daemon/backend/slurm/presence.h"
#include "daemon/backend/slurm/reuse.h"

/* Slurm is asked after a worker that has not begun its attempt by then. */
#define TAKING_DOUBT_MS 2000
/* Where there was output, more is looked for about this soon. */
#define OUTPUT_PAUSE_MS 50

static void announce_placement(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;
    struct placement placement = executor_placement(executor);

    placement.started_at = attempt->report.started_at;
    if (placement.id == attempt->announced.id &&
        (attempt->announced.started_at || !placement.started_at))
        return;
    attempt->announced = placement;
    if (executor_is_busy(executor) || !executor->allocation.began)
        executor->setup.events->placed(executor->setup.owner, &placement);
}

static void conclude_unbegun(struct executor *executor)
{
    const struct allocation *allocation = &executor->allocation;
    const struct slurm_attempt *attempt = &executor->attempt;
    struct outcome lost = outcome_without_status(ENDING_LOST);

    if (attempt->in_doubt) {
        outcome_add_reason(&lost, "the machine restarted, and its result is not in the spool");
        executor_end(executor, lost);
    } else if (!attempt->stop && allocation->refusal == REFUSAL_FINAL) {
        executor_end(executor, executor_failure(executor, ENDING_NOT_RUN, "Slurm refused it"));
    } else if (!attempt->stop && !executor_reuses(executor) && allocation->over &&
               allocation->listing.id) {
        executor_end(executor, report_judge(&attempt->report, &allocation->listing, false));
    } else {
        if (!*allocation->last_error && !attempt->stop && !allocation->is_adopted)
            executor_note_error(executor, "Slurm job %" PRId64 " did not begin its job",
                                allocation->intent.header.slurm_id);
        executor_leave(executor);
    }
}

/* If it was our scancel that ended it, the cause is why we ran that. */
static void conclude(struct executor *executor)
{
    const struct allocation *allocation = &executor->allocation;
    const struct slurm_attempt *attempt = &executor->attempt;
    const bool by_us = allocation->cancelled && listing_is(&allocation->listing, "CANCELLED");
    struct outcome outcome =
        report_judge(&attempt->report, by_us ? &(struct listing){0} : &allocation->listing,
                     executor_reuses(executor));

    fault_point("slurm-concluding");
    if (by_us && attempt->stop && outcome.ending >= ENDING_INTERRUPTED)
        outcome.ending = (int32_t)attempt->stop;
    executor_end(executor, outcome);
}

static void note_failure(struct executor *executor, const struct visit_result *result)
{
    const bool missing = result->failure == VISIT_MISSING;

    executor_note_error(executor, "%s", result->message);
    if (executor->allocation.last_visit &&
        (missing || executor->attempt.stop == ENDING_CANCELLED)) {
        executor_end(executor,
                     executor_failure(executor, ENDING_LOST, "its result cannot be read"));
        return;
    }
    if (missing && executor_reuses(executor) && !executor->attempt.fence)
        executor->attempt.fence = true; /* it may never have been handed over */
    else if (missing)
        presence_doom(executor);
    executor_back_off(executor);
}

/* False if the chunk that was asked for has not come whole. */
static bool take_chunk(struct executor *executor, const struct buffer *bytes)
{
    struct slurm_attempt *attempt = &executor->attempt;
    struct intent *intent = &executor->allocation.intent;

    if (bytes->length != (size_t)attempt->chunk.length || !bytes->length)
        return !attempt->chunk.length;
    executor->pause = MIN(executor->pause, OUTPUT_PAUSE_MS);
    if (!output_append(&attempt->copy, &intent->header, attempt->chunk, bytes->data))
        intent_update(intent);
    fault_point("slurm-copied");
    return true;
}

static void note_visit(struct executor *executor, const struct visit_result *result)
{
    struct slurm_attempt *attempt = &executor->attempt;
    const struct allocation *allocation = &executor->allocation;
    const bool reuses = executor_reuses(executor);

    attempt->report = report_read(result);
    presence_note_report(executor, &attempt->report, !reuses, result->touched_at);
    attempt->final = allocation->last_visit || report_is_enough(&attempt->report, reuses);
    buffer_consume(&attempt->control, attempt->control_sent);
    announce_placement(executor);
    const bool whole = take_chunk(executor, &result->chunk);
    const bool more = output_next_chunk(&attempt->copy, &allocation->intent.header,
                                        attempt->report.sizes, attempt->final)
                          .length > 0;
    const bool output_waits =
        more && whole &&
        (!attempt->chunk.length || attempt->final || attempt->chunk.length >= SPOOL_CHUNK_BYTES);
    if (attempt->report.claimant == CLAIMANT_FENCE)
        conclude_unbegun(executor);
    else if (attempt->final && !more)
        conclude(executor);
    else if (output_waits || attempt->control.length || allocation->cancel_due ||
             (allocation->over && !attempt->final))
        executor_sleep(executor, 0);
    else
        executor_back_off(executor);
}

static void on_returned(struct visitor *visitor, const struct visit_result *result)
{
    struct executor *executor = CONTAINER_OF(visitor, struct executor, allocation.visitor);

    if (!executor->attempt.handed)
        reuse_note_visit(executor, result);
    else if (executor->attempt.request.length)
        reuse_note_handover(executor, result);
    else if (result->failure)
        note_failure(executor, result);
    else
        note_visit(executor, result);
}

static void review_deadlines(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;
    const uint64_t now = executor_now(executor), waited = now - attempt->handed_at;

    if (attempt->stop &&
        now - attempt->stopped_at > (uint64_t)executor->allocation.intent.header.stop_timeout)
        presence_doom(executor);
    if (!executor_reuses(executor) || attempt->report.claimant != CLAIMANT_NONE)
        return;
    if (waited > TAKING_DOUBT_MS && !attempt->asked_after)
        squeue_poll_soon();
    attempt->asked_after = waited > TAKING_DOUBT_MS;
    attempt->fence |= waited > attempt->patience;
}

static void visit_attempt(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;
    const struct allocation *allocation = &executor->allocation;

    review_deadlines(executor);
    attempt->control_sent = attempt->control.length;
    attempt->chunk = output_next_chunk(&attempt->copy, &allocation->intent.header,
                                       attempt->report.sizes, attempt->final);
    struct visit visit = {
        .name = attempt->name,
        .fence = attempt->report.claimant != CLAIMANT_WORKER &&
                 (allocation->over || attempt->stop || attempt->fence),
        .orders = attempt->control,
        .chunk = {attempt->chunk.stream, attempt->chunk.offset, attempt->chunk.length},
    };
    executor_visit(executor, &visit, "");
}

static void step(struct executor *executor)
{
    announce_placement(executor);
    if (executor->allocation.cancel_due)
        presence_cancel(executor);
    else if (executor->attempt.handed)
        visit_attempt(executor);
    else
        reuse_step(executor);
}

void monitor_start(struct executor *executor)
{
    executor->allocation.step = step;
    executor->allocation.visitor.returned = on_returned;
    presence_watch(executor);
    executor_wake(executor);
}
