/* The usual way to commit, for the store's own files.
 *
 * Between one job's end and the next one's start SQLite's commit writes six pages, which costs as
 * much as all else that the daemon does for a job. So a turn's statements are written to a small
 * file instead, which takes one write and one block to flush, and the transaction stays open. When
 * they do not fit, SQLite commits: a *fold*. After a crash or a rollback they are run again.
 *
 * Each entry's checksum continues the last one's, beginning with a seed that every fold changes in
 * the database. So entries are replayed only in order, and only onto the very state that they
 * followed. Old entries are not overwritten until the fold that took them in is flushed. */
#pragma once

#include "daemon/store/store.h"

#define JOURNAL_FILE "poold.journal"
/* The named number that is 1 from a start until an orderly close. */
#define JOURNAL_IN_USE "journal_in_use"

struct sql_binding;

struct journal {
    int fd;
    uint64_t sum;       /* of the last entry, or the seed; 0 if there has been no fold */
    size_t length;      /* of the entries that the open transaction holds */
    int64_t kept_until; /* the commit that must be flushed before an entry is written */
    struct buffer turn;
    bool overrun;              /* this turn needs a fold */
    bool replayed;             /* since the last fold */
    bool named[UINT8_MAX + 1]; /* the statements whose text is in the entries */
};

bool journal_open(struct journal *journal, struct error *error);
void journal_close(struct journal *journal);

/* Whether it has no entry that is still needed. */
bool journal_is_free(const struct store *store);
/* Fills a free journal with zeros, so that what was pruned does not linger in it. */
void journal_wipe(const struct journal *journal);

/* Notes a statement that is about to change the database. */
void journal_note(struct journal *journal, const struct sql_binding *binding);
/* Writes the turn's entry. False if it needs a fold after all. */
bool journal_append(struct store *store);
/* Has SQLite commit, as the commit with the next number. */
void journal_fold(struct store *store);
/* With no transaction open: runs the entries again, in one that it leaves open. Until the next fold
 * SQLite then keeps all changed pages in memory, so that reading needs no room on the disk. */
void journal_replay(struct store *store);
