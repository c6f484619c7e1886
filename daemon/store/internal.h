/* What the store's own files share. Each uses only those before it in this order: sql, meta and
 * the files for the other tables, old_journal, checkpoint and flush, transaction, open. */
#pragma once

#include <sqlite3.h>
#include <sys/stat.h>

#include "daemon/store/batch_row.h"
#include "daemon/store/store.h"

#define DATABASE "poold.db"
/* Its name in a backup, until all else is there. */
#define UNFINISHED_DATABASE DATABASE ".part"

#define STORE_STATEMENTS 224
#define STORE_BATCHES 128
#define STORE_BLOB_DELTAS 8

/* A change to a blob's reference count, which is gathered here and written at the commit. */
struct blob_delta {
    int64_t id, change;
};

struct cached_batch {
    struct batch batch;
    bool changed;
};

struct checkpoint {
    int log_pages; /* one is due once the log has so many */
    bool due, copying;
    bool put_off;
    bool erases;    /* the log holds deleted jobs */
    bool truncates; /* the one that is copying removes them */
};

struct store {
    sqlite3 *db;
    const char *folder;
    char identity[17];
    struct stat opened[STORE_FILES];
    struct checkpoint checkpoint;
    int log_fds[FLUSHERS];
    int64_t writes, commits, flushed;
    bool changed;      /* since the last commit */
    bool flush_failed; /* so the log on the disk may have a hole */
    bool damaged;      /* a read has met corruption; no rollback clears this */
    bool has_deleted;  /* a job was deleted since the file last shrank */
    int failure;       /* SQLITE_OK, or the first error's code */
    char cause[256];
    struct {
        const char *text;
        sqlite3_stmt *statement;
    } statements[STORE_STATEMENTS];
    struct blob_delta blob_deltas[STORE_BLOB_DELTAS];
    struct cached_batch batches[STORE_BATCHES];
    int64_t receipts_put;
    struct buffer receipts_swept; /* the client up to which old receipts were last looked for */
    sqlite3_stmt *prepared;       /* by the latest sql_prepare() */
    int bound;                    /* so many of its parameters */
};

/* Stores each distinct run of bytes once, until no job uses it. The id 0 stands for none. */
int64_t blob_put(struct store *store, const struct buffer *data);
void blob_get(struct store *store, int64_t id, struct buffer *out);
void blob_use(struct store *store, int64_t id, int64_t change);
void blob_write_uses(struct store *store);

#define SCHEMA_APPLICATION_ID 0x706f6f6c /* "pool" */
int64_t schema_version(void);
/* Brings the schema to that version. */
bool schema_migrate(struct store *store, int64_t from);

/* A name in the `meta` table: the number of the latest commit. */
#define META_COMMITS "commits"
