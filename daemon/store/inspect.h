/* Refusing a state folder that is not sound, with advice. No stored byte is changed. Messages
 * call the working directory `folder`. */
#pragma once

#include "daemon/store/store.h"

/* Before SQLite has opened anything. */
bool inspect_files(const char *folder, struct error *error);
/* Gives its format, which is 0 for a new one. */
bool inspect_database(struct store *store, const char *folder, int64_t *version,
                      struct error *error);
/* Refuses it if any read so far has met damage. */
bool inspect_reads(const struct store *store, const char *folder, struct error *error);

/* Removes a log that only reading has made. */
void inspect_leave_no_trace(void);
