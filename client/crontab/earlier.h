/* Telling how an import relates to the schedules of an earlier one. `existing` has those by name,
 * and a new schedule is the params of schedule.add. */
#pragma once

#include <jansson.h>

/* Says what the schedule of that name has that differs. */
void earlier_report_change(const json_t *schedule, const json_t *existing);
/* Warns of each that came from this origin, and has no line among `schedules`. */
void earlier_report_dropped(const char *origin, const json_t *schedules, const json_t *existing);
