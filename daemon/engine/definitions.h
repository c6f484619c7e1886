/* What schedules are defined as, by a client or by the config file. */
#pragma once

#include "common/schedule_fields.h"
#include "daemon/engine/schedules.h"

/* Both specs have their defaults, and the job's has passed job_spec_check(). */
struct definition {
    int64_t uid;
    const char *name;
    const struct schedule_spec *timing;
    const struct job_spec *job;
};

/* For a client. Defining again exactly what is there changes nothing, and is no error. */
struct hosted_schedule *definition_add(struct engine *engine, const struct definition *definition,
                                       bool replace, struct error *error);
/* Fails for a schedule from the file. */
bool definition_check_editable(const struct hosted_schedule *schedule, struct error *error);
/* Brings the schedules in line with the engine's config, and sets them going. */
void definitions_apply_config(struct engine *engine, struct buffer *warnings);

/* Each fills a zeroed spec, with its defaults. False if the store has failed. */
bool definition_load_timing(const struct hosted_schedule *schedule, struct schedule_spec *spec);
bool definition_load_job(const struct hosted_schedule *schedule, enum definition_part last,
                         struct job_spec *spec);
/* Sets the core's rules from the stored timing, and sets or clears the schedule's `fault`. */
void definition_load_rules(struct hosted_schedule *schedule);
