/* Time zones from the system's database. For the loop's thread only. */
#pragma once

#include "common/error.h"
#include "daemon/core/cron.h"

/* "" is the daemon's own zone. What it sets is good for the life of the process. */
bool zone_find(const char *name, struct cron_zone *zone, struct error *error);
/* Has the zones' rules read again, since the database or the machine's zone may have changed. */
void zones_refresh(void);
