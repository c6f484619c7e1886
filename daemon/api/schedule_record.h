/* A schedule as the protocol shows it. */
#pragma once

#include "daemon/engine/schedules.h"

json_t *schedule_record(const struct hosted_schedule *schedule);
/* Adds its `state`, `reason` and `next_run_at`. */
void schedule_record_add_state(json_t *record, const struct hosted_schedule *schedule);
/* The coming starts, up to LIMIT_FORECAST. */
json_t *schedule_record_times(const struct schedule *core, size_t most);
