#include "daemon/backend/slurm/presence.h"

#define OMISSIONS_LEAST 2

static void learn_id(struct allocation *allocation, int64_t id)
{
    if (!id || allocation->intent.header.slurm_id)
        return;
    allocation->intent.header.slurm_id = id;
    allocation->refusal = REFUSAL_NONE;
    allocation->last_error[0] = '\0';
    intent_update(&allocation->intent);
}

/* A federation omits the jobs of a member that is down. So a job that Slurm has had is given up
 * only once it is omitted again, its worker has been silent for long, and scancel has worked. */
static void note_omission(struct executor *executor)
{
    struct allocation *allocation = &executor->allocation;
    const struct intent_header *header = &allocation->intent.header;

    if (allocation->omissions++ == 0) {
        allocation->heard_at = executor_now(executor);
        squeue_poll_soon();
    }
    allocation->doomed |= allocation->omissions >= OMISSIONS_LEAST &&
                          allocation->visited_at >= allocation->heard_at + (uint64_t)header->poll;
    allocation->over =
        allocation->done || allocation->cancelled || (!header->slurm_id && !allocation->began);
    if (allocation->over)
        allocation->listing = (struct listing){0};
}

static void note_listing(struct allocation *allocation, const struct listing *listing)
{
    const bool runs = listing_is(listing, "RUNNING") || listing_is(listing, "COMPLETING");

    allocation->listing = *listing;
    allocation->omissions = 0;
    learn_id(allocation, listing->id);
    allocation->held = listing_is(listing, "SPECIAL_EXIT") ||
                       (allocation->done && !runs && !listing_has_ended(listing));
    allocation->over = allocation->held || listing_has_ended(listing);
}

static void on_answered(struct squeue_watcher *watcher, const struct listing *listing)
{
    struct executor *executor = CONTAINER_OF(watcher, struct executor, allocation.watcher);
    struct allocation *allocation = &executor->allocation;

    if (!listing || allocation->over)
        return;
    if (listing_is_silent(listing))
        note_omission(executor);
    else
        note_listing(allocation, listing);
    allocation->cancel_due = allocation->doomed && !allocation->cancelled && !allocation->over;
    if (allocation->over || allocation->cancel_due || executor_reuses(executor))
        executor_sleep(executor, 0);
}

void presence_watch(struct executor *executor)
{
    struct allocation *allocation = &executor->allocation;

    allocation->watcher =
        (struct squeue_watcher){.intent = &allocation->intent, .answered = on_answered};
    squeue_watch(&allocation->watcher);
    if (!allocation->intent.header.slurm_id && !allocation->over)
        squeue_poll_soon();
}

void presence_note_report(struct executor *executor, const struct report *report, bool is_own,
                          int64_t touched_at)
{
    struct allocation *allocation = &executor->allocation;
    const bool began = report->claimant == CLAIMANT_WORKER || report->started_at;
    const bool done = report->done && (is_own || report->from_outside);

    /* It runs, although sbatch seemed to fail. */
    if (began && !allocation->began && !allocation->intent.header.slurm_id)
        allocation->over = allocation->last_visit = false;
    if (done && !allocation->done && report->ended && !report_is_enough(report, !is_own))
        squeue_poll_soon();
    if (touched_at != allocation->touched_at && !began && *report->complaint)
        squeue_poll_soon();
    if (touched_at != allocation->touched_at)
        allocation->heard_at = executor_now(executor);
    allocation->touched_at = touched_at;
    allocation->visited_at = executor_now(executor);
    allocation->began |= began;
    allocation->done |= done;
    allocation->spent |= report->last;
    learn_id(allocation, report->slurm_id);
    if (allocation->intent.header.slurm_id)
        allocation->last_error[0] = '\0';
}

void presence_doom(struct executor *executor)
{
    struct allocation *allocation = &executor->allocation;

    allocation->cancel_due |= !allocation->doomed && !allocation->over;
    allocation->doomed = true;
}

/* If it failed, the next answer of squeue brings another try. */
static void on_cancelled(void *owner, int status, UNUSED const struct buffer *output)
{
    struct executor *executor = owner;

    executor->allocation.script = NULL;
    executor->allocation.cancelled = status == 0;
    if (status == 0)
        squeue_poll_soon();
    executor_wake(executor);
}

void presence_cancel(struct executor *executor)
{
    AUTO_BUFFER struct buffer words = {0};
    struct script_options options = intent_cancel_script(&executor->allocation.intent, &words);

    executor->allocation.cancel_due = false;
    options.callback = on_cancelled;
    executor_run_script(executor, options);
}
