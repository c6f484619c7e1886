#include "daemon/backend/slurm/report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/outcome_reason.h"
#include "common/text.h"

#define TIME_MAX_MS INT64_C(253402300799000) /* the year 9999 */

static int64_t take_number(char **text, int64_t least, int64_t most)
{
    const int64_t number = strtoll(*text, text, 10);

    *text += **text == ' ';
    return number < least || number > most ? least : number;
}

static void read_end(char *text, struct report *report)
{
    struct outcome *outcome = &report->outcome;

    report->ended = true;
    outcome->finished_at = take_number(&text, 0, TIME_MAX_MS);
    outcome->exit_code = (int32_t)take_number(&text, -1, 255);
    outcome->signal = (int32_t)take_number(&text, 0, NSIG - 1);
    report->from_outside = strcmp(text, "outside") == 0;
    for (size_t i = 0; ending_names[i]; i++)
        if (strcmp(text, ending_names[i]) == 0)
            outcome->ending = (int32_t)i;
    if (outcome->ending == ENDING_TIMED_OUT)
        outcome_add_reason(outcome, "it ran past its timeout");
}

static void read_line(char *line, struct report *report)
{
    const char *verb = strsep(&line, " ");

    if (!line) {
        report->done |= strcmp(verb, "done") == 0;
    } else if (strcmp(verb, "started") == 0) {
        report->started_at = take_number(&line, 0, TIME_MAX_MS);
        report->slurm_id = take_number(&line, 0, UINT32_MAX);
        snprintf(report->node, sizeof report->node, "%s", line);
    } else if (strcmp(verb, "ended") == 0) {
        read_end(line, report);
    } else if (strcmp(verb, "note") == 0) {
        outcome_add_reason(&report->outcome, "%s", line);
    }
}

bool report_parse(const char *text, struct report *report)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;
    const char *claim = strsep(&rest, "\n");
    struct report read = {.claimant = CLAIMANT_WRAPPER, .outcome.exit_code = -1};

    if (strcmp(claim, "none") == 0)
        read.claimant = CLAIMANT_NONE;
    else if (strcmp(claim, "fence") == 0)
        read.claimant = CLAIMANT_FENCE;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        char *size = strsep(&rest, "\n");

        if (!rest)
            return false;
        read.sizes[stream] = take_number(&size, 0, INT64_MAX / 2);
    }
    /* A last line without its newline is still being written. */
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n"))
        read_line(line, &read);
    *report = read;
    return true;
}

struct cause {
    const char *state;
    enum ending ending;
    const char *reason;
};

/* The last entry if Slurm did not end the job itself. */
static const struct cause *cause_of(const struct listing *listing)
{
    static const struct cause causes[] = {
        {"CANCELLED", ENDING_CANCELLED, "it was cancelled in Slurm"},
        {"TIMEOUT", ENDING_TIMED_OUT, "it reached Slurm's time limit"},
        {"DEADLINE", ENDING_TIMED_OUT, "it reached its deadline in Slurm"},
        {"PREEMPTED", ENDING_INTERRUPTED, "Slurm preempted it"},
        {"OUT_OF_MEMORY", ENDING_NATURAL, "Slurm ended it for using too much memory"},
        {"NODE_FAIL", ENDING_LOST, "its node failed"},
        {"BOOT_FAIL", ENDING_LOST, "its node failed to boot"},
        {NULL, ENDING_LOST, NULL},
    };
    const struct cause *cause = causes;

    while (cause->state && strcmp(cause->state, listing->state) != 0)
        cause++;
    return cause;
}

bool listing_is_over(const struct listing *listing)
{
    return cause_of(listing)->state ||
           text_is_one_of(listing->state, (const char *const[]){"", "COMPLETED", "FAILED", NULL});
}

struct outcome report_judge(const struct report *report, const struct listing *listing)
{
    const struct cause *cause = cause_of(listing);
    struct outcome outcome = report->outcome;
    /* Slurm's signal can reach the job before it reaches the wrapper. */
    const bool killed_by_slurm =
        report->from_outside ||
        (cause->state && outcome.ending == ENDING_NATURAL && outcome.signal);

    if (report->ended && !killed_by_slurm)
        return outcome;
    outcome.ending = cause->ending;
    if (cause->state) {
        outcome_add_reason(&outcome, "%s", cause->reason);
    } else if (!listing->id) {
        outcome_add_reason(&outcome, "Slurm has forgotten the job, %s",
                           report->ended ? "and why it ended it" : "which left no result");
    } else if (report->ended) {
        outcome.ending = ENDING_NATURAL;
    } else if (report->claimant == CLAIMANT_FENCE) {
        outcome.ending = ENDING_NOT_RUN;
        outcome_add_reason(&outcome,
                           "Slurm ended it as %s before it began; can node %s reach slurm.spool?",
                           listing->state, listing->nodes);
    } else {
        outcome_add_reason(&outcome, "Slurm ended it as %s, and it left no result", listing->state);
    }
    return outcome;
}
