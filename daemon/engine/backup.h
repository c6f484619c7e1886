/* One backup at a time, on another thread. Checkpoints and the removal of files wait for it. */
#pragma once

#include "daemon/store/backup.h"

/* `failure` is NULL if the backup is whole. */
typedef void backup_done(void *context, const struct backup *backup, const struct error *failure);

/* It copies the state as this turn leaves it, or later. */
bool backup_begin(const char *folder, backup_done *done, void *context, struct error *error);
/* Cancels the one with this context, if that is under way. Its `done` is not called. */
void backup_abandon(const void *context);
bool backup_is_under_way(void);
