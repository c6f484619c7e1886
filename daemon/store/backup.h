/* Copies the state folder as of one commit: the database, and the files that it names. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "common/error.h"

/* A name in the copy's `meta` table, for when it was made. The jobs that it has as running are not
 * its own. */
#define META_BACKUP "backup"

struct backup {
    char *folder; /* which is missing or empty */
    atomic_bool cancelled;
    int64_t jobs, bytes;
};

/* Blocks, and is for another thread. No checkpoint may run meanwhile, since it would have to wait.
 * A failure leaves the folder empty. */
bool backup_write(struct backup *backup, struct error *error);
