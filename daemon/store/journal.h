/* A light commit, for the store's own files.
 *
 * Between one job's end and the next one's start SQLite's commit writes six pages, which costs as
 * much as all else that the daemon does for a job. Where only a crash of the process has to be
 * survived, the turn's statements are appended to a file instead, in one write, and the transaction
 * stays open. The next real commit takes them all in. After a crash or a rollback they are run
 * again.
 *
 * The file is never flushed. Each entry's checksum continues the last one's, beginning with a seed
 * that every real commit changes in the database. So entries are replayed only in order, and only
 * onto the very state that they followed: power loss can drop the latest, but never mix them up. */
#pragma once

#include <sqlite3.h>

#include "daemon/store/store.h"

#define JOURNAL_FILE "poold.journal"

struct journal {
    int fd;
    uint64_t sum;  /* of the last entry, or the seed; 0 while the journal is not in use */
    size_t length; /* of the entries that the open transaction holds */
    struct buffer turn;
    bool overrun; /* this turn needs a real commit */
};

bool journal_open(struct journal *journal, struct error *error);
void journal_close(struct journal *journal);

/* Notes a statement that has just changed the database. */
void journal_note(struct journal *journal, sqlite3_stmt *statement);
/* False if the turn needs a real commit after all. */
bool journal_append(struct journal *journal);
/* Commits the transaction, with a new seed if `to_be_used`. */
void journal_fold(struct store *store, bool to_be_used);
/* With no transaction open: runs the entries again, in one that it leaves open. */
void journal_replay(struct store *store);
