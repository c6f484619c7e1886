/* Steps 1 and 2 of slurm_seat.h. */
#include <stdio.h>
#include <stdlib.h>

#include "common/fault.h"
#include "daemon/backend/slurm_scripts.h"
#include "daemon/backend/slurm_seat.h"

#define STATUS_TIMED_OUT 124
#define STATUS_NOT_FOUND 127

/* Whether sbatch failed through no fault of the job's, which Slurm may even have accepted. */
static bool is_passing(int status, const char *message)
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
    struct seat *seat = owner;
    struct passage *now = &seat->now;

    seat->errand = NULL;
    fault_point("slurm-submitted");
    now->trouble[0] = '\0';
    now->intent.facts.slurm_id = status == 0 ? find_id(buffer_text(output)) : 0;
    if (now->intent.facts.slurm_id) {
        intent_update(seat->setup.serial, &now->intent);
    } else {
        errand_message(output, now->trouble, sizeof now->trouble);
        now->over = now->refused = !is_passing(status, buffer_text(output));
    }
    fault_point("slurm-noted");
    slurm_order_free(&now->order);
    seat_follow(seat);
}

static void on_step_done(void *owner, int status, const struct buffer *output)
{
    struct seat *seat = owner;

    seat->errand = NULL;
    fault_point(seat->now.stage == STAGE_PREPARE ? "slurm-prepared" : "slurm-flushed");
    if (status == 0) {
        seat->now.stage++;
        seat_wake(seat);
        return;
    }
    errand_message(output, seat->now.trouble, sizeof seat->now.trouble);
    if (seat->now.stage == STAGE_PREPARE && status > 0)
        seat_fail(seat, ENDING_NOT_RUN, "cannot write to slurm.spool");
    else
        seat_give_back(seat);
}

static void prepare(struct seat *seat)
{
    AUTO_BUFFER struct buffer wrapper = {0};
    const struct passage *now = &seat->now;
    const struct intent_path path = intent_path(seat->setup.serial);

    buffer_set_text(&wrapper, script_wrapper);
    seat_send(seat, (struct errand_plan){.script = script_prepare,
                                         .words = &now->intent.folder,
                                         .identity = &now->intent.identity,
                                         .inputs = {&now->order.input, &now->order.job, &wrapper},
                                         .lock = path.text,
                                         .callback = on_step_done});
}

static void record(struct seat *seat)
{
    intent_discard(seat->setup.serial);
    const int result = intent_create(seat->setup.serial, &seat->now.intent);
    if (result < 0) {
        snprintf(seat->now.trouble, sizeof seat->now.trouble,
                 "cannot write to the state folder: %s", strerror(-result));
        seat_give_back(seat);
        return;
    }
    fault_point("slurm-recorded");
    seat->now.stage = STAGE_PREPARE;
    prepare(seat);
}

static void flush(struct seat *seat)
{
    AUTO_BUFFER struct buffer words = {0};

    seat->now.intent.facts.may_run = true;
    if (intent_update(seat->setup.serial, &seat->now.intent) < 0) {
        seat_give_back(seat);
        return;
    }
    buffer_append_word(&words, intent_path(seat->setup.serial).text);
    seat_send(seat, (struct errand_plan){.script = "sync \"$1\" " INTENT_FOLDER " .",
                                         .words = &words,
                                         .callback = on_step_done});
}

/* Its output is held back, so that our death cannot end sbatch with SIGPIPE. */
static void submit(struct seat *seat)
{
    const struct intent_path path = intent_path(seat->setup.serial);

    seat_send(seat, (struct errand_plan){
                        .script = "said=$(timeout -k 5 120 sbatch \"$@\" 2>&1); status=$?\n"
                                  "printf '%s\\n' \"$said\"; exit $status",
                        .words = &seat->now.order.sbatch,
                        .identity = &seat->now.intent.identity,
                        .lock = path.text,
                        .callback = on_submitted});
    fault_point("slurm-submitting");
}

void seat_step_submit(struct seat *seat)
{
    if (seat->now.stop)
        seat_give_back(seat);
    else if (seat->now.stage == STAGE_RECORD)
        record(seat);
    else if (seat->now.stage == STAGE_PREPARE)
        prepare(seat);
    else if (seat->now.stage == STAGE_FLUSH)
        flush(seat);
    else
        submit(seat);
}
