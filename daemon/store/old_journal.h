/* Up to format 3, a daemon kept its latest commits in poold.journal, as statements to run again
 * after a crash. The file is read once, before the migration, and then removed. */
#pragma once

#include "daemon/store/store.h"

#define OLD_JOURNAL "poold.journal"

/* Whether the last daemon did not stop in order, and its journal is gone. */
bool old_journal_is_missing(struct store *store);
/* Runs its statements, if there is such a file, in a transaction that it leaves open. */
void old_journal_replay(struct store *store);
