/* A pool's settings: those of the config file, with the live changes laid over them. */
#pragma once

#include <jansson.h>

#include "common/pool_fields.h"

struct overrides {
    struct pool_settings from_file;
    json_t *changes; /* by key */
};

/* Each of these three fills a zeroed `settings` with the result. */

/* Takes new settings from the file. The change of a key whose value in the file has changed is
 * dropped. If the rest no longer fit, it drops them all and returns false. */
bool overrides_rebase(struct overrides *overrides, const struct pool_settings *from_file,
                      struct pool_settings *settings, struct error *error);
/* Adds the given settings to the changes, all or none. */
bool overrides_set(struct overrides *overrides, const struct pool_settings *given,
                   struct pool_settings *settings, struct error *error);
void overrides_reset(struct overrides *overrides, struct pool_settings *settings);

void overrides_free(struct overrides *overrides);
