/* Steps 3 and 4 of slurm_seat.h. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/fault.h"
#include "daemon/backend/slurm_scripts.h"
#include "daemon/backend/slurm_seat.h"

#define STATUS_FOLDER_MISSING 66
#define PAUSE_LEAST_MS 100
#define PAUSE_MOST_MS 1000
/* Each slot lengthens the longest pause, which bounds the rate of visits in a large pool. */
#define PAUSE_PER_SLOT_MS 50

static void tell_placement(struct seat *seat)
{
    struct passage *now = &seat->now;
    struct placement placement = {.id = now->intent.facts.slurm_id,
                                  .started_at = now->report.started_at};

    snprintf(placement.node, sizeof placement.node, "%s", now->report.node);
    if (placement.id == now->told.id && (now->told.started_at || !placement.started_at))
        return;
    now->told = placement;
    seat->setup.events->placed(seat->setup.owner, &placement);
}

static void learn_id(struct seat *seat, int64_t id)
{
    if (!id || seat->now.intent.facts.slurm_id)
        return;
    seat->now.intent.facts.slurm_id = id;
    seat->now.trouble[0] = '\0';
    intent_update(seat->setup.serial, &seat->now.intent);
}

static void on_answered(struct inquiry *inquiry, const struct listing *listing)
{
    struct seat *seat = CONTAINER_OF(inquiry, struct seat, now.inquiry);
    struct passage *now = &seat->now;

    if (!listing || now->over)
        return;
    const bool changed = strcmp(listing->state, now->listing.state) != 0;
    const bool overdue = now->stop && uv_now(seat->setup.loop) - now->stopped_at >
                                          (uint64_t)now->intent.facts.patience;
    now->listing = *listing;
    learn_id(seat, listing->id);
    now->over = listing_is_over(listing);
    now->cancel_due = !now->over && (now->report.claimant == CLAIMANT_FENCE || overdue);
    if (changed || now->over || now->cancel_due)
        seat_wake(seat);
}

void seat_follow(struct seat *seat)
{
    struct passage *now = &seat->now;

    now->stage = STAGE_FOLLOW;
    now->inquiry = (struct inquiry){
        .facts = &now->intent.facts, .serial = seat->setup.serial, .answered = on_answered};
    slurm_queue_inquire(&now->inquiry);
    seat_wake(seat);
}

static void conclude(struct seat *seat)
{
    const struct passage *now = &seat->now;
    const bool never_began = now->report.claimant == CLAIMANT_FENCE;

    fault_point("slurm-concluding");
    if (never_began && now->refused && !now->stop)
        seat_fail(seat, ENDING_NOT_RUN, "Slurm refused it");
    else if (never_began && (now->stop || !now->intent.facts.slurm_id))
        seat_give_back(seat);
    else
        seat_end(seat, report_judge(&now->report, &now->listing));
}

static void rest(struct seat *seat)
{
    struct passage *now = &seat->now;
    const bool pending = !now->report.started_at && strcmp(now->listing.state, "PENDING") == 0;
    const uint64_t most =
        (PAUSE_MOST_MS + (uint64_t)seat->setup.slot * PAUSE_PER_SLOT_MS) * (pending ? 10 : 1);

    now->pause = MIN(MAX(now->pause + now->pause / 4, PAUSE_LEAST_MS), most);
    seat_sleep(seat, now->pause);
}

static void take_report(struct seat *seat, const struct report *report)
{
    struct passage *now = &seat->now;
    const bool fenced =
        report->claimant == CLAIMANT_FENCE && now->report.claimant != CLAIMANT_FENCE;

    if (fenced || report->done != now->report.done)
        slurm_queue_hurry();
    now->report = *report;
    now->final |= now->last_look;
    if (now->refused && report->claimant == CLAIMANT_WRAPPER)
        now->refused = now->over = now->final = false;
    learn_id(seat, report->slurm_id);
    if (now->intent.facts.slurm_id)
        now->trouble[0] = '\0';
    buffer_consume(&now->orders, now->orders_sent);
    tell_placement(seat);
}

static void on_visit_failed(struct seat *seat, int status, const struct buffer *output)
{
    struct passage *now = &seat->now;

    if (status == STATUS_FOLDER_MISSING)
        snprintf(now->trouble, sizeof now->trouble, "%s is missing", now->intent.folder.data);
    else
        errand_message(output, now->trouble, sizeof now->trouble);
    if (now->last_look && (status == STATUS_FOLDER_MISSING || now->stop == ENDING_CANCELLED)) {
        seat_fail(seat, ENDING_LOST, "its result cannot be read");
        return;
    }
    rest(seat);
}

static void on_visited(void *owner, int status, const struct buffer *output)
{
    struct seat *seat = owner;
    struct passage *now = &seat->now;
    const size_t head = strlen(buffer_text(output)) + 1;
    struct report report;

    seat->errand = NULL;
    if (status != 0 || head > output->length || !report_parse(output->data, &report)) {
        on_visit_failed(seat, status, output);
        return;
    }
    take_report(seat, &report);
    const bool whole = output->length - head == (size_t)now->piece.length;
    if (whole && now->piece.length) {
        now->pause = 0;
        if (!copy_take(&now->copy, &now->intent.facts, now->piece, output->data + head))
            intent_update(seat->setup.serial, &now->intent);
        fault_point("slurm-copied");
    }
    const bool more =
        copy_next(&now->copy, &now->intent.facts, report.sizes, now->final).length > 0;
    if (now->final && !more)
        conclude(seat);
    else if (now->orders.length || now->cancel_due || now->over != now->final ||
             (more && whole &&
              (!now->piece.length || now->final || now->piece.length >= PIECE_BYTES)))
        seat_sleep(seat, 0);
    else
        rest(seat);
}

static void visit(struct seat *seat)
{
    struct passage *now = &seat->now;
    AUTO_BUFFER struct buffer words = {0};

    now->last_look = now->over;
    now->orders_sent = now->orders.length;
    now->piece = copy_next(&now->copy, &now->intent.facts, now->report.sizes, now->final);
    buffer_append_word(&words, now->intent.folder.data);
    buffer_append_word(&words, now->over || now->stop ? "fence" : "");
    buffer_append_word(&words, buffer_text(&now->orders));
    buffer_append_word(&words, now->piece.stream == STREAM_STDOUT ? "out" : "err");
    buffer_printf(&words, "%" PRId64 "%c%" PRId64 "%c", now->piece.offset, '\0', now->piece.length,
                  '\0');
    seat_send(seat, (struct errand_plan){.script = script_visit,
                                         .words = &words,
                                         .identity = &now->intent.identity,
                                         .callback = on_visited});
}

/* If it failed, the next poll still lists the job, and brings another try. */
static void on_cancelled(void *owner, int status, const struct buffer *output)
{
    struct seat *seat = owner;

    (void)output;
    seat->errand = NULL;
    if (status == 0)
        slurm_queue_hurry();
    seat_wake(seat);
}

static void cancel(struct seat *seat)
{
    AUTO_BUFFER struct buffer words = {0};

    seat->now.cancel_due = false;
    buffer_printf(&words, "%" PRId64 "%c", seat->now.listing.id, '\0');
    seat_send(seat, (struct errand_plan){.script = "timeout 120 scancel \"$1\"",
                                         .words = &words,
                                         .identity = &seat->now.intent.identity,
                                         .callback = on_cancelled});
}

void seat_step_follow(struct seat *seat)
{
    tell_placement(seat);
    if (seat->now.cancel_due)
        cancel(seat);
    else
        visit(seat);
}
