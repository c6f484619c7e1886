/* The config file's `schedules`. */
#pragma once

#include "daemon/config/document.h"
#include "daemon/config/settings.h"

/* The config's pools must have been read. */
void config_read_schedules(struct config *config, const struct node *section,
                           struct problems *errors, struct problems *warnings);
