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

/* For a client. Defining again exactly what is there changes nothing, and is no error. */
struct hosted_schedule *definition_add(const struct definition *definition, bool replace,
                                       struct error *error);
/* Fails for a schedule from the file. */
bool definition_check_editable(const struct hosted_schedule *schedule, struct error *error);
/* Brings the schedules in line with the engine's config, and sets them going. */
void definitions_apply_config(struct buffer *warnings);
