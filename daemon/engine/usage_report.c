#include "daemon/engine/usage_report.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/limits.h"
#include "daemon/engine/context.h"
#include "daemon/engine/job_ids.h"

static LIST_HEAD(, usage_report) reports;

static bool fits(const struct selector *selector, const struct usage_entry *entry)
{
    return selector_has_user(selector, entry->uid) && entry->last_end >= selector->since &&
           (!selector->until || entry->first_end < selector->until) &&
           (!selector->pool || strcmp(selector->pool, entry->pool) == 0) &&
           (!selector->name || strcmp(selector->name, entry->name) == 0);
}

static struct usage_group *group_of(struct usage_report *report, const char *key)
{
    const json_t *index = json_object_get(report->indexes, key);
    if (index)
        return &report->groups[json_integer_value(index)];
    if (*key && report->by == USAGE_BY_NAME && report->count >= LIMIT_USAGE_NAMES)
        return group_of(report, "");
    json_object_set_new_nocheck(report->indexes, key, json_integer((json_int_t)report->count));
    report->groups = xreallocarray(report->groups, report->count + 1, sizeof(*report->groups));
    report->groups[report->count] = (struct usage_group){.key = xstrdup(key)};
    return &report->groups[report->count++];
}

static void add(void *context, const struct usage_entry *entry)
{
    struct usage_report *report = context;
    char uid[24];
    if (!fits(&report->selector, entry))
        return;
    snprintf(uid, sizeof(uid), "%lld", (long long)entry->uid);
    const char *const keys[] = {
        [USAGE_BY_USER] = uid, [USAGE_BY_POOL] = entry->pool, [USAGE_BY_NAME] = entry->name};
    struct usage_group *group = group_of(report, keys[report->by]);
    for (size_t tally = 0; tally < TALLY_COUNT; tally++)
        group->tallies[tally] += entry->tallies[tally];
}

static bool step(struct task *task)
{
    struct usage_report *report = CONTAINER_OF(task, struct usage_report, task);
    if (report->next_row) {
        report->next_row = store_usage_of_pruned(engine->store, report->next_row, add, report);
        return true;
    }
    struct id_range *left = &report->jobs_left;
    const int64_t first = store_usage_next_job(engine->store, left->first);
    if (!first || first > left->last)
        return false;
    left->first = MIN(first + SCAN_WINDOW, left->last + 1);
    store_usage_of_jobs(engine->store, (struct id_range){first, left->first - 1}, clock_wall_ms(),
                        add, report);
    return true;
}

void usage_report_start(struct usage_report *report)
{
    report->indexes = json_object();
    report->next_row = 1;
    report->jobs_left = (struct id_range){1, job_ids_last()};
    report->task.step = step;
    report->task.only_reads = true;
    LIST_INSERT_HEAD(&reports, report, link);
    task_start_now(&report->task);
}

void usage_report_free(struct usage_report *report)
{
    if (report->indexes)
        LIST_REMOVE(report, link);
    task_withdraw(&report->task);
    selector_free(&report->selector);
    json_decref(report->indexes);
    for (size_t i = 0; i < report->count; i++)
        free(report->groups[i].key);
    free(report->groups);
}

/* A report that has passed the row, and has yet to reach the job, would miss it. */
static void keep(void *context, const struct usage_entry *entry)
{
    const int64_t job = *(const int64_t *)context, row = store_usage_keep(engine->store, entry);
    struct usage_report *report;
    LIST_FOREACH (report, &reports, link)
        if ((!report->next_row || row < report->next_row) && job >= report->jobs_left.first)
            add(report, entry);
}

void usage_keep(int64_t job)
{
    store_usage_of_jobs(engine->store, (struct id_range){job, job}, 0, keep, &job);
}
