/* What schedules are defined as, by a client or by the config file. */
#pragma once

#include "daemon/engine/schedules.h"

/* Both specs have their defaults, and the job's has passed job_spec_check(). */
struct definition {
    int64_t uid;
    const char *name;
    const struct schedule_spec *timing;
    const struct job_spec *job;
};

enum definition_change { DEFINITION_ADDED, DEFINITION_REPLACED, DEFINITION_UNCHANGED };

/* For checking several definitions before any is added. */
struct definition_plan {
    bool replace;
    int64_t new_names; /* so far */
    /* Of the latest: */
    enum definition_change change;
    struct schedule_rules rules;
};

/* For a client. Defining again exactly what is there changes nothing, and is no error. */
bool definition_check(const struct definition *definition, struct definition_plan *plan,
                      struct error *error);
/* Once it has passed that check, which gave the rules. */
struct hosted_schedule *definition_add(const struct definition *definition,
                                       const struct schedule_rules *rules);
/* Fails for a schedule from the file. */
bool definition_check_editable(const struct hosted_schedule *schedule, struct error *error);
/* Brings the schedules in line with the engine's config, and sets them going. */
void definitions_apply_config(struct buffer *warnings);
