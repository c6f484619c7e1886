/* The files of spool.h, for both of those who use them. Each function that can fail sets errno. */
#pragma once

#include "daemon/worker/spool.h"

/* It lasts until the next call of any function here. */
const char *spool_path(const char *folder, const char *file);
/* The path that was built last. */
const char *spool_last_path(void);

/* Appends at most `most` bytes from `offset`. Sets *touched_at unless that is NULL. */
bool spool_read(const char *path, int64_t offset, size_t most, struct buffer *into,
                int64_t *touched_at);
/* `flags` add to O_WRONLY. */
bool spool_write(const char *path, int flags, const void *data, size_t length);
void spool_touch(const char *path);
/* An empty name if it has none yet. */
bool spool_read_next(const char *folder, struct spool_name *name, int64_t *touched_at);
/* Takes the claim for `owner`, if that is not NULL. Sets *holder to who has it; empty for none. */
bool spool_claim(const char *attempt, const char *owner, struct spool_name *holder);
/* Whether the last failure was that the file is gone. */
bool spool_is_missing(void);
