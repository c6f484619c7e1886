/* Refusing a state folder that is not sound, with advice. No stored byte is changed. */
#pragma once

#include "daemon/store/store.h"

/* Before SQLite has opened anything. */
bool inspect_files(const char *folder, struct error *error);
/* Gives its format, which is 0 for a new one. */
bool inspect_database(struct store *store, int64_t *version, struct error *error);
/* Refuses it if any read so far has met damage. */
bool inspect_reads(const struct store *store, struct error *error);

/* SQLite makes an empty log even to read. A folder that is refused must not be left with it. */
void inspect_remove_empty_log(void);
