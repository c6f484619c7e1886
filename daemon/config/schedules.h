/* The config file's `schedules`. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/document.h"

/* The config's pools must have been read. */
void config_read_schedules(struct config *config, const struct node *section,
                           struct problems *errors, struct problems *warnings);
void config_free_schedules(struct config *config);
