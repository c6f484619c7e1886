/* Live changes to a pool: settings laid over the file's, pause and shutdown. */
#pragma once

#include "daemon/engine/pools.h"

/* Takes new settings from the file. Overrides of keys whose value in the file has changed are
 * dropped; so are all, with a warning, if the rest no longer fit. */
void overrides_rebase(struct hosted_pool *pool, const struct pool_settings *from_file,
                      struct buffer *warnings);
/* Lays the given settings over the pool's, all or none. */
bool overrides_set(struct hosted_pool *pool, const struct pool_settings *changes,
                   struct error *error);
/* Drops them all, a pause and a shutdown too. */
bool overrides_reset(struct hosted_pool *pool, struct error *error);

void overrides_pause(struct hosted_pool *pool, bool paused);
/* With `now` it also cancels the pool's jobs, over as many turns as that takes. */
void overrides_shutdown(struct hosted_pool *pool, bool now);
bool overrides_reopen(struct hosted_pool *pool, struct error *error);
