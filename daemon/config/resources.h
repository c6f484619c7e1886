/* The config file's `resources`. */
#pragma once

#include "daemon/config/document.h"
#include "daemon/config/settings.h"

/* Those that every machine has, with `gpus` as a count. */
extern const struct field_table resource_fields;

void config_read_resources(struct resource_settings *settings, const struct node *section,
                           struct problems *errors, struct problems *warnings);
