/* usage.get */
#include <stdlib.h>

#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/api/selection.h"
#include "daemon/engine/usage_report.h"
#include "daemon/engine/users.h"

/* What a report may hold, with its limit of names. */
#define REPORT_BYTES (4 << 20)

static const char *const groupings[] = {
    [USAGE_BY_USER] = "user", [USAGE_BY_POOL] = "pool", [USAGE_BY_NAME] = "name", NULL};

struct usage_call {
    struct usage_report report;
    struct call *call;
};

static int compare_run_times(const void *a, const void *b)
{
    const struct usage_group *left = a, *right = b;
    const int64_t first = left->tallies[TALLY_RUN], second = right->tallies[TALLY_RUN];
    return first == second ? strcmp(left->key, right->key) : first < second ? 1 : -1;
}

static json_t *describe(enum usage_grouping by, const struct usage_group *group)
{
    const int64_t *tallies = group->tallies;
    json_t *key = by == USAGE_BY_USER ? json_sentence(users_name(strtoll(group->key, NULL, 10)))
                  : *group->key       ? json_string(group->key)
                                      : json_null();
    return json_pack(
        "{so sI sI so so so so so}", groupings[by], key, "jobs", (json_int_t)tallies[TALLY_JOBS],
        "failures", (json_int_t)tallies[TALLY_FAILURES], "wait_seconds",
        json_seconds(tallies[TALLY_WAIT]), "run_seconds", json_seconds(tallies[TALLY_RUN]),
        "cpu_seconds", json_seconds(tallies[TALLY_CPU]), "gpu_seconds",
        json_seconds(tallies[TALLY_GPU]), "memory_gib_seconds",
        json_seconds(tallies[TALLY_MEMORY] / 1024));
}

static void reply(struct task *task, const struct error *failure)
{
    struct usage_call *usage = CONTAINER_OF(task, struct usage_call, report.task);
    struct usage_report *report = &usage->report;
    if (failure) {
        call_fail(usage->call, failure);
        return;
    }
    if (report->count)
        qsort(report->groups, report->count, sizeof(*report->groups), compare_run_times);
    json_t *rows = json_array();
    for (size_t i = 0; i < report->count; i++)
        json_array_append_new(rows, describe(report->by, &report->groups[i]));
    call_reply(usage->call, json_pack("{so}", "usage", rows));
}

static void release(void *state)
{
    usage_report_free(&((struct usage_call *)state)->report);
    free(state);
}

bool usage_get(struct call *call, const json_t *params, struct error *error)
{
    struct usage_call *usage = xcalloc(1, sizeof(*usage));
    struct param by = {0};
    const struct field_table table = {PARAM("by", FIELD_CHOICE, .choices = groupings), 1};
    usage->call = call;
    call_own(call, usage, release);
    if (!selection_read_for_usage(call, params, &(struct field_target){&table, &by},
                                  &usage->report.selector, error))
        return false;
    usage->report.by = (enum usage_grouping)by.number;
    usage->report.task.done = reply;
    call_park(call, PARKED_READING, by.number == USAGE_BY_NAME ? REPORT_BYTES : 0, error);
    usage_report_start(&usage->report);
    return true;
}
