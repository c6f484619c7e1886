/* From a schedule's fields to the core's rules. */
#pragma once

#include "common/schedule_fields.h"
#include "daemon/core/schedule.h"

struct timing_fault {
    enum schedule_field culprit;
    struct error error; /* names the field */
};

#define TIMING_FAULTS_MAX 5

/* Returns the number of faults. The rules are good only if there is none. What is left to chance
 * follows from the schedule's owner and name, and from the machine. */
size_t timing_read(const struct schedule_spec *spec, int64_t uid, const char *name,
                   struct schedule_rules *rules, struct timing_fault faults[TIMING_FAULTS_MAX]);
