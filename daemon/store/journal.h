/* The usual way to commit, for the store's own files.
 *
 * Between one job's end and the next one's start SQLite's commit writes six pages, which costs as
 * much as all else that the daemon does for a job. So a commit appends its statements to a small
 * file instead, which takes one write and one block to flush, and SQLite's transaction stays open.
 * When they do not fit, SQLite commits (a *database commit*), and the journal starts over.
 *
 * Each entry's checksum continues the last one's, from a seed that each database commit changes. So
 * entries are replayed only in order, and only onto the very state that they followed. Old entries
 * are not overwritten until the database commit that holds their changes is flushed. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "daemon/store/sql_value.h"

#define JOURNAL_FILE "poold.journal"
#define JOURNAL_BYTES (256 << 10)
/* Names in the `meta` table. The second is 1 from a start until an orderly close. */
#define JOURNAL_SEED "journal_seed"
#define JOURNAL_IN_USE "journal_in_use"

struct journal {
    int fd;
    uint64_t sum;          /* of the last entry, or the seed; 0 before the first database commit */
    size_t length;         /* of the entries that the open transaction holds */
    int64_t kept_until;    /* the commit that must be flushed before an entry is written */
    struct buffer pending; /* the next entry */
    bool bypassed;         /* the next commit must be a database commit */
    bool replayed;         /* since the last database commit */
    bool named[UINT8_MAX + 1]; /* the statements whose text is in the entries */
};

bool journal_open(struct journal *journal, struct error *error);
void journal_close(struct journal *journal);

/* Whether it has no entry that is still needed. `flushed` is the latest commit that is flushed. */
bool journal_is_free(const struct journal *journal, int64_t flushed);
/* Fills a free journal with zeros, so that what was pruned does not linger in it. */
void journal_wipe(const struct journal *journal);

void journal_begin_entry(struct journal *journal);
/* Adds a statement that is about to change the database to the next entry. */
void journal_note(struct journal *journal, const struct sql_binding *binding);
/* Writes that entry and begins another. False if a database commit is needed instead. */
bool journal_append(struct journal *journal, int64_t flushed);

/* Goes back to the start of the file, to write or to read. */
void journal_rewind(struct journal *journal, uint64_t seed);
/* Steps over an entry of the file's contents. Returns its statements, which end at the journal's
 * new length, or NULL if no valid entry follows. */
const char *journal_next_entry(struct journal *journal, const char *file, size_t size);
