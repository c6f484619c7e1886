/* The config's `schedules`. */
#pragma once

#include "daemon/config/files.h"
#include "daemon/config/settings.h"

/* Adds those of one file. All pools must have been read. `places` is for config_file_claim(). */
void config_read_schedules(struct config *config, const struct node *section,
                           struct config_file *file, json_t *places);
