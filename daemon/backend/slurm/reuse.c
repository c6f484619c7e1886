#include "daemon/backend/slurm/reuse.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/fault.h"
#include "common/outcome_reason.h"
#include "daemon/backend/slurm/presence.h"

/* squeue gives whole seconds, so its ends differ by this much with no change. */
#define END_JITTER_MS 2000
/* If Slurm's word takes longer, the next allocation may well have more time left than this one. */
#define LATE_MS 5000
#define PATIENCE_LEAST_MS 5000
#define PATIENCE_MOST_MS 30000

/* It is ready once its worker runs, and Slurm has said how long for. */
static void review_readiness(struct executor *executor)
{
    struct allocation *allocation = &executor->allocation;
    const int64_t end = allocation->listing.ends_at, now = (int64_t)executor_now(executor);

    if (!allocation->report.started_at || !listing_is(&allocation->listing, "RUNNING") ||
        (allocation->ready && llabs(end - allocation->ends_at) <= END_JITTER_MS))
        return;
    const int64_t began = (int64_t)allocation->began_at;
    if (allocation->is_adopted || end == UNBOUNDED ||
        (allocation->ready && end > allocation->ends_at))
        allocation->span = UNBOUNDED;
    else if (!allocation->ready)
        allocation->span = end - (now - began > LATE_MS ? began : now);
    allocation->ready = true;
    allocation->ends_at = end;
    executor->setup.events->ready(executor->setup.owner, end == UNBOUNDED ? end : end - now,
                                  allocation->span);
}

static void hand_over(struct executor *executor)
{
    struct slurm_attempt *attempt = &executor->attempt;
    const struct allocation *allocation = &executor->allocation;
    struct outcome refusal = outcome_without_status(ENDING_NOT_RUN);

    if (attempt->is_foreign)
        outcome_add_reason(&refusal, "its pool reuses allocations, which are of another user");
    else if (attempt->timeout != UNBOUNDED && attempt->timeout > allocation->span)
        outcome_add_reason(&refusal, "its timeout of %s is longer than the %s of a new allocation",
                           duration_format(attempt->timeout).text,
                           duration_format(allocation->span / 1000 * 1000).text);
    if (*refusal.reason) {
        executor_end(executor, refusal);
        return;
    }
    fault_point("slurm-handing");
    executor_visit(executor, &(struct visit){.name = attempt->name, .request = attempt->request},
                   buffer_text(&attempt->upload));
    attempt->handed = allocation->visitor.busy;
    attempt->handed_at = executor_now(executor);
    attempt->patience =
        (uint64_t)MIN(MAX(allocation->intent.header.poll, PATIENCE_LEAST_MS), PATIENCE_MOST_MS);
}

void reuse_note_handover(struct executor *executor, const struct visit_result *result)
{
    fault_point("slurm-handed");
    buffer_free(&executor->attempt.request);
    if (result->failure)
        executor_note_error(executor, "%s", result->message);
    executor->attempt.fence = result->failure != VISIT_OK;
    executor->pause = 0;
    if (result->failure == VISIT_MISSING)
        executor_leave(executor);
    else if (result->failure == VISIT_NOT_HANDED)
        executor_refuse(executor,
                        executor_failure(executor, ENDING_NOT_RUN, "cannot write to slurm.spool"));
    else
        executor_back_off(executor);
}

void reuse_step(struct executor *executor)
{
    const struct allocation *allocation = &executor->allocation;

    if (executor_is_busy(executor) && allocation->ready && !allocation->over && !allocation->done)
        hand_over(executor);
    else
        executor_visit(executor, &(struct visit){.name = {SPOOL_OWN_FOLDER}}, "");
}

static void conclude(struct executor *executor)
{
    const struct allocation *allocation = &executor->allocation;
    const struct listing *listing = &allocation->listing;
    const struct cause *cause = listing_cause(listing);
    struct outcome failure = outcome_without_status(ENDING_NOT_RUN);

    if (allocation->refusal == REFUSAL_FINAL) {
        executor_refuse(executor, executor_failure(executor, ENDING_NOT_RUN, "Slurm refused it"));
    } else if (!allocation->began && !cause && listing_has_ended(listing) &&
               !*allocation->last_error) {
        report_explain_no_start(&allocation->report, listing, &failure);
        executor_refuse(executor, failure);
    } else {
        if (!*allocation->last_error && !allocation->ready)
            executor_note_error(executor, "Slurm job %" PRId64 " has ended%s%s",
                                allocation->intent.header.slurm_id, cause ? ": " : "",
                                cause ? cause->reason : "");
        executor_leave(executor);
    }
}

/* Until an end is committed, the next daemon must be able to find it: so the allocation stays. */
void reuse_note_visit(struct executor *executor, const struct visit_result *result)
{
    struct allocation *allocation = &executor->allocation;

    if (result->failure) {
        executor_note_error(executor, "%s", result->message);
    } else {
        const bool had_begun = allocation->report.started_at;

        allocation->report = report_read(result);
        presence_note_report(executor, &allocation->report, true, result->touched_at);
        if (!had_begun)
            allocation->began_at = executor_now(executor);
        if (allocation->report.started_at && !had_begun &&
            !listing_is(&allocation->listing, "RUNNING"))
            squeue_poll_soon();
    }
    const bool has_ended =
        allocation->last_visit || allocation->done || result->failure == VISIT_MISSING;
    if (has_ended && !allocation->unsettled) {
        conclude(executor);
        return;
    }
    if (!has_ended)
        review_readiness(executor);
    if (!has_ended && (allocation->over || (allocation->ready && executor_is_busy(executor))))
        executor_sleep(executor, 0);
    else
        executor_back_off(executor);
}
