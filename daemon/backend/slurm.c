#include "daemon/backend/slurm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/log.h"
#include "common/outcome_reason.h"
#include "daemon/backend/slurm_seat.h"

#define ERRAND_RETRY_MS 1000
/* Signals are dropped while this much waits for a spool that does not answer. */
#define WAITING_ORDERS_BYTES 8192

static struct seat *seat_of(struct executor *executor)
{
    return (struct seat *)executor;
}

static void on_timer(uv_timer_t *timer)
{
    struct seat *seat = timer->data;

    if (seat->errand || seat->now.stage == STAGE_IDLE)
        return;
    if (seat->now.stage == STAGE_FOLLOW)
        seat_step_follow(seat);
    else
        seat_step_submit(seat);
}

void seat_sleep(struct seat *seat, uint64_t milliseconds)
{
    uv_timer_start(&seat->timer, on_timer, milliseconds, 0);
}

void seat_wake(struct seat *seat)
{
    seat->now.pause = 0;
    seat_sleep(seat, 0);
}

void seat_send(struct seat *seat, struct errand_plan plan)
{
    plan.owner = seat;
    seat->errand = errand_start(seat->setup.loop, &plan);
    if (seat->errand)
        return;
    snprintf(seat->now.trouble, sizeof seat->now.trouble, "cannot start a process: %s",
             strerror(errno));
    seat_sleep(seat, ERRAND_RETRY_MS);
}

/* Makes it idle. */
static void seat_clear(struct seat *seat)
{
    if (seat->errand)
        errand_abandon(seat->errand);
    seat->errand = NULL;
    slurm_queue_withdraw(&seat->now.inquiry);
    intent_free(&seat->now.intent);
    slurm_order_free(&seat->now.order);
    buffer_free(&seat->now.orders);
    seat->now = (struct passage){0};
}

void seat_end(struct seat *seat, struct outcome outcome)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome.streams[stream] =
            copy_total(&seat->now.copy, stream, seat->now.report.sizes[stream]);
    seat_clear(seat);
    seat->setup.events->ended(seat->setup.owner, &outcome);
}

void seat_fail(struct seat *seat, enum ending ending, const char *what)
{
    struct outcome outcome = outcome_without_status(ending);

    outcome_add_reason(&outcome, "%s: %s", what, seat->now.trouble);
    seat_end(seat, outcome);
}

/* If the update fails, recover() adopts the job, and we get here again. */
void seat_give_back(struct seat *seat)
{
    if (seat->now.stop == ENDING_CANCELLED) {
        seat_end(seat, outcome_without_status(ENDING_CANCELLED));
        return;
    }
    if (seat->now.trouble[0])
        log_warning("pool %s: job %" PRId64 " goes back to the queue: %s", seat->pool,
                    seat->now.intent.facts.job, seat->now.trouble);
    seat->now.intent.facts.may_run = false;
    intent_update(seat->setup.serial, &seat->now.intent);
    seat_clear(seat);
    seat->setup.events->gone(seat->setup.owner);
}

static struct executor *slurm_hire(const struct executor_setup *setup, struct error *error)
{
    struct seat *seat = xcalloc(1, sizeof *seat);

    (void)error;
    seat->setup = *setup;
    seat->setup.pool = seat->pool = xstrdup(setup->pool);
    uv_timer_init(setup->loop, &seat->timer);
    seat->timer.data = seat;
    return (struct executor *)seat;
}

static void slurm_run(struct executor *executor, const struct launch *launch)
{
    struct seat *seat = seat_of(executor);

    slurm_order_write(launch, &seat->setup, &seat->now.intent, &seat->now.order);
    seat->now.stage = STAGE_RECORD;
    seat_wake(seat);
}

static void slurm_stop(struct executor *executor, enum ending ending)
{
    struct seat *seat = seat_of(executor);

    if (seat->now.stage == STAGE_IDLE || seat->now.stop)
        return;
    seat->now.stop = ending;
    seat->now.stopped_at = uv_now(seat->setup.loop);
    buffer_printf(&seat->now.orders, "stop %s\n",
                  ending == ENDING_CANCELLED ? "cancelled" : "interrupted");
    seat_wake(seat);
}

static void slurm_signal(struct executor *executor, int number)
{
    struct seat *seat = seat_of(executor);

    if (seat->now.stage == STAGE_IDLE || seat->now.orders.length > WAITING_ORDERS_BYTES)
        return;
    buffer_printf(&seat->now.orders, "signal %d\n", number);
    seat_wake(seat);
}

static pid_t slurm_pid(const struct executor *executor)
{
    (void)executor;
    return 0;
}

static bool slurm_describe(const struct executor *executor, struct buffer *text)
{
    const struct passage *now = &((const struct seat *)executor)->now;
    const char *silence = now->inquiry.open ? slurm_queue_trouble() : NULL;
    const int64_t id = now->intent.facts.slurm_id;

    if (!id)
        buffer_printf(text, "it is being submitted to Slurm");
    else if (now->report.started_at)
        buffer_printf(text, "Slurm job %" PRId64 " %s on %s", id,
                      now->report.done ? "has ended" : "is running", now->report.node);
    else if (strcmp(now->listing.state, "PENDING") == 0)
        buffer_printf(text, "Slurm job %" PRId64 " is pending (%s)", id, now->listing.reason);
    else
        buffer_printf(text, "Slurm job %" PRId64 " has yet to begin", id);
    if (silence)
        buffer_printf(text, "; Slurm does not answer: %s", silence);
    else if (now->trouble[0])
        buffer_printf(text, "; %s", now->trouble);
    return now->report.started_at;
}

static void slurm_settle(struct executor *executor)
{
    intent_discard(seat_of(executor)->setup.serial);
}

static void on_released(uv_handle_t *timer)
{
    struct seat *seat = timer->data;

    free(seat->pool);
    free(seat);
}

static void slurm_release(struct executor *executor)
{
    seat_clear(seat_of(executor));
    uv_close((uv_handle_t *)&seat_of(executor)->timer, on_released);
}

/* The intent is flushed before sbatch runs, so its word holds across a reboot too. */
static enum evidence slurm_recover(const struct executor_setup *setup, const struct claim *claim,
                                   struct executor **adopted, struct outcome *outcome)
{
    struct intent intent = {0};
    const int result = intent_load(setup->serial, &intent);

    if (result < 0 && result != -ENOENT) {
        *outcome = outcome_without_status(ENDING_LOST);
        outcome_add_reason(outcome, "the record of its Slurm job cannot be read: %s",
                           strerror(-result));
        return EVIDENCE_ENDED;
    }
    if (!intent.facts.may_run || intent.facts.job != claim->job ||
        intent.facts.attempt != claim->attempt) {
        intent_free(&intent);
        return EVIDENCE_NOT_STARTED;
    }
    *adopted = slurm_hire(setup, NULL);
    struct seat *seat = seat_of(*adopted);
    seat->now.intent = intent;
    copy_resume(&seat->now.copy, &intent.facts);
    seat_follow(seat);
    return EVIDENCE_ALIVE;
}

const struct backend slurm_backend = {
    .spawn = slurm_hire,
    .run = slurm_run,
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

void slurm_start(uv_loop_t *loop)
{
    intents_start(loop);
    slurm_queue_start(loop);
}
