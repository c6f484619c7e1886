#include "daemon/backend/slurm/report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/outcome_reason.h"

#define TIME_MAX_MS INT64_C(253402300799000) /* the year 9999 */
#define AMOUNT_MAX (INT64_C(1) << 50)

static int64_t within(int64_t number, int64_t least, int64_t most)
{
    return number < least || number > most ? least : number;
}

static int64_t take_number(char **text, int64_t least, int64_t most)
{
    const int64_t number = strtoll(*text, text, 10);

    *text += **text == ' ';
    return within(number, least, most);
}

static void read_end(char *text, struct report *report)
{
    struct outcome *outcome = &report->outcome;

    report->ended = true;
    outcome->finished_at = take_number(&text, 0, TIME_MAX_MS);
    outcome->exit_code = (int32_t)take_number(&text, -1, 255);
    outcome->signal = (int32_t)take_number(&text, 0, NSIG - 1);
    report->from_outside = strcmp(text, SPOOL_OUTSIDE) == 0;
    outcome->ending = strcmp(text, SPOOL_OVER_MEMORY) == 0 ? ENDING_OVER_MEMORY : ENDING_NATURAL;
    for (size_t i = 0; ending_names[i]; i++)
        if (strcmp(text, ending_names[i]) == 0)
            outcome->ending = (int32_t)i;
    if (outcome->ending == ENDING_TIMED_OUT)
        outcome_add_reason(outcome, "it ran past its timeout");
}

static void read_use(char *text, struct outcome *outcome)
{
    outcome->measured = true;
    outcome->cpu_us = take_number(&text, 0, AMOUNT_MAX);
    outcome->max_rss_bytes = take_number(&text, 0, AMOUNT_MAX);
    outcome->peak_memory = take_number(&text, 0, AMOUNT_MAX);
}

static void read_line(char *line, struct report *report)
{
    const char *verb = strsep(&line, " ");

    if (!line) {
        report->done |= strcmp(verb, "done") == 0;
        report->last |= strcmp(verb, "last") == 0;
    } else if (strcmp(verb, "started") == 0) {
        report->started_at = take_number(&line, 0, TIME_MAX_MS);
        report->slurm_id = take_number(&line, 0, UINT32_MAX);
        snprintf(report->node, sizeof report->node, "%s", line);
    } else if (strcmp(verb, "ended") == 0) {
        read_end(line, report);
    } else if (strcmp(verb, "used") == 0) {
        read_use(line, &report->outcome);
    } else if (strcmp(verb, "reason") == 0) {
        snprintf(report->outcome.reason, sizeof report->outcome.reason, "%s", line);
    } else if (strcmp(verb, "note") == 0) {
        outcome_add_reason(&report->outcome, "%s", line);
    } else if (!*report->complaint) {
        snprintf(report->complaint, sizeof report->complaint, "%s", line);
    }
}

struct report report_read(const struct visit_result *visit)
{
    AUTO_FREE char *copy = xstrdup(buffer_text(&visit->report));
    char *rest = copy;
    struct report report = {
        .claimant = (enum claimant)within(visit->claimant, CLAIMANT_NONE, CLAIMANT_WORKER),
        .outcome.exit_code = -1};

    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        report.sizes[stream] = within(visit->sizes[stream], 0, INT64_MAX / 2);
    /* A last line without its newline is still being written. */
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n"))
        read_line(line, &report);
    return report;
}

/* Slurm's signal can reach the job and not its worker. */
static bool may_be_slurms_doing(const struct report *report)
{
    return report->outcome.ending == ENDING_NATURAL && report->outcome.signal;
}

bool report_is_enough(const struct report *report, bool reused)
{
    return report->done && report->ended && !report->from_outside &&
           (reused || !may_be_slurms_doing(report));
}

void report_explain_no_start(const struct report *report, const struct listing *listing,
                             struct outcome *outcome)
{
    outcome->ending = ENDING_NOT_RUN;
    if (*report->complaint)
        outcome_add_reason(outcome, "node %s cannot run poold-worker (%s); see slurm.worker",
                           listing->nodes, report->complaint);
    else
        outcome_add_reason(outcome,
                           "Slurm ended it as %s before it began; can node %s reach slurm.spool?",
                           listing->state, listing->nodes);
}

/* The allocation ended, and that is not the job's doing. */
static void judge_reused(const struct report *report, const struct listing *listing,
                         struct outcome *outcome)
{
    const struct cause *cause = listing_cause(listing);
    const bool is_cut = report->ended || (cause && cause->ending != ENDING_LOST);

    outcome->ending = is_cut ? ENDING_INTERRUPTED : ENDING_LOST;
    outcome_add_reason(outcome, "its allocation ended: %s",
                       cause           ? cause->reason
                       : report->ended ? "its worker was told to end"
                       : listing->id   ? "its worker died"
                                       : "Slurm has forgotten it");
}

struct outcome report_judge(const struct report *report, const struct listing *listing, bool reused)
{
    const struct cause *cause = listing_cause(listing);
    struct outcome outcome = report->outcome;

    if (report->ended && !report->from_outside && !(cause && may_be_slurms_doing(report)))
        return outcome;
    outcome.ending = (int32_t)(cause ? cause->ending : ENDING_LOST);
    if (reused)
        judge_reused(report, listing, &outcome);
    else if (cause)
        outcome_add_reason(&outcome, "%s", cause->reason);
    else if (!listing->id)
        outcome_add_reason(&outcome, "Slurm has forgotten the job, %s",
                           report->ended ? "and why it ended it" : "which left no result");
    else if (report->ended)
        outcome.ending = ENDING_NATURAL;
    else if (report->claimant == CLAIMANT_FENCE)
        report_explain_no_start(report, listing, &outcome);
    else
        outcome_add_reason(&outcome, "Slurm ended it as %s, and it left no result", listing->state);
    return outcome;
}
