/* Imported schedules as a config file. */
#pragma once

#include <jansson.h>

#include "client/crontab/crontab.h"

/* `schedules` has the params of schedule.add for each of the crontab's lines. */
void yaml_print(const struct crontab *crontab, const json_t *schedules);
