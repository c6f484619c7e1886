#include "daemon/config/schedules.h"

#include <unistd.h>

#include "common/limits.h"
#include "common/pitfalls.h"
#include "daemon/config/record.h"
#include "daemon/config/timing.h"

enum { TIMING, JOB, TARGETS };

struct reading {
    struct schedule_config *schedule;
    const struct node *name;
    struct record_places places[TARGETS];
    struct problems *errors;
};

static void complain(const struct reading *reading, struct place place, const struct error *error)
{
    problems_add(reading->errors, place.line ? place : reading->name->place, "schedule %.80s: %s",
                 reading->name->text, error->message);
}

static void check_timing(const struct reading *reading, bool misread)
{
    struct schedule_config *schedule = reading->schedule;
    const uint64_t timings =
        1U << SCHEDULE_EVERY | 1U << SCHEDULE_FIXED_DELAY | 1U << SCHEDULE_CRON;
    struct timing_fault faults[TIMING_FAULTS_MAX];
    /* A timing that could not be read has been reported, and is not also missing. */
    if (misread && !(schedule->timing.given & timings))
        return;
    const size_t count =
        timing_read(&schedule->timing, geteuid(), schedule->name, &schedule->rules, faults);
    for (size_t i = 0; i < count; i++)
        complain(reading, reading->places[TIMING].of[faults[i].culprit], &faults[i].error);
}

static void check_job(const struct reading *reading, bool misread)
{
    const struct job_spec *job = &reading->schedule->job;
    struct error error;
    for (size_t i = 0; i < job_fields.count; i++)
        if (!schedule_check_job_field(job, i, &error))
            complain(reading, reading->places[JOB].of[i], &error);
    if ((!misread || field_given(job, JOB_ARGV) || field_given(job, JOB_COMMAND)) &&
        !job_spec_check(job, &error))
        complain(reading, reading->name->place, &error);
}

static void check_pool(const struct reading *reading, const struct config *config)
{
    const struct job_spec *job = &reading->schedule->job;
    const char *name = buffer_text(&job->pool);
    const struct pool_config *pool = config->pools, *end = pool + config->pool_count;
    struct error error;
    while (pool < end && strcmp(pool->name, name) != 0)
        pool++;
    if (pool == end) {
        error_set(&error, ERROR_INVALID, "pool: there is no \"%s\" under pools", name);
        complain(reading, reading->places[JOB].of[JOB_POOL], &error);
    } else if (field_given(job, JOB_PRIORITY) && pool->settings.queue != QUEUE_PRIORITY) {
        error_set(&error, ERROR_INVALID, "priority: pool %s does not have a priority queue", name);
        complain(reading, reading->places[JOB].of[JOB_PRIORITY], &error);
    }
}

/* Only warnings, since an error would keep a daemon with its other work from starting. */
static void warn_of_pitfalls(const struct reading *reading, const char *label,
                             struct problems *warnings)
{
    const struct job_spec *job = &reading->schedule->job;
    struct buffer found = {0};
    struct error error;
    if (!pitfalls_check_assignment(job, "`env`", &error))
        buffer_append_word(&found, error.message);
    pitfalls_of_written_job(job, &found);
    pitfalls_of_scheduled_job(job, &reading->schedule->timing, &found);
    problems_add_each(warnings, reading->name->place, label, &found);
}

static void read_schedule(struct config *config, const struct entry *entry,
                          struct config_file *file)
{
    struct problems *errors = &file->errors;
    struct schedule_config *schedule = &config->schedules[config->schedule_count++];
    struct reading reading = {.schedule = schedule, .name = entry->key, .errors = errors};
    const struct field_target targets[TARGETS] = {{&schedule_fields, &schedule->timing},
                                                  {&job_fields, &schedule->job}};
    AUTO_FREE char *label = xasprintf("schedule %.80s", entry->key->text);
    struct error error;
    *schedule =
        (struct schedule_config){.name = xstrdup(entry->key->text), .file = xstrdup(file->path)};
    if (!field_check_name(schedule->name, &error))
        problems_add(errors, entry->key->place, "schedule %s", error.message);
    const size_t errors_before = errors->count;
    record_read(entry->value, label, targets, reading.places, TARGETS, errors);
    const bool misread = errors->count > errors_before;
    fields_default(&schedule_fields, &schedule->timing);
    fields_default(&job_fields, &schedule->job);
    check_timing(&reading, misread);
    check_job(&reading, misread);
    check_pool(&reading, config);
    warn_of_pitfalls(&reading, label, &file->warnings);
}

void config_read_schedules(struct config *config, const struct node *section,
                           struct config_file *file, json_t *places)
{
    const size_t room = LIMIT_SCHEDULES - config->schedule_count;
    if (!record_expect_map(section, "schedules", &file->errors))
        return;
    if (section->count > room) {
        problems_add(&file->errors, section->entries[room].key->place,
                     "past the limit of %d schedules", LIMIT_SCHEDULES);
        return;
    }
    config->schedules = xreallocarray(
        config->schedules, config->schedule_count + section->count + 1, sizeof(*config->schedules));
    for (size_t i = 0; i < section->count; i++)
        if (config_file_claim(file, places, "schedule", section->entries[i].key))
            read_schedule(config, &section->entries[i], file);
}
