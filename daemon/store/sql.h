/* Statements, for the store's own files. */
#pragma once

#include <sqlite3.h>

#include "daemon/store/batches.h"
#include "daemon/store/journal.h"

#define STORE_STATEMENTS 192
#define STORE_BATCHES 16
#define STORE_TALLIES 8

/* What jobs_by_stage sorts by: 0 finished, 1 running, 2 queued, 3 waiting. */
#define SQL_STAGE "max(0, 3 - state)"
#define SQL_BY_STAGE "jobs INDEXED BY jobs_by_stage WHERE " SQL_STAGE

/* A change to a count that is written once, at the commit. */
struct tally {
    int64_t id, change;
};

struct cached_batch {
    struct batch batch;
    bool changed;
};

struct store {
    sqlite3 *db;
    int wal_fds[STORE_FLUSH_LANES];
    struct journal journal;
    bool changed; /* since the last commit */
    bool behind;  /* the journal could not be replayed, so nothing may be read or written */
    bool shrunk;  /* the log is to be emptied after the commit */
    int failure;  /* SQLITE_OK, or the first error's code */
    char cause[256];
    struct {
        const char *text;
        sqlite3_stmt *statement;
    } statements[STORE_STATEMENTS];
    struct tally blob_uses[STORE_TALLIES];
    struct cached_batch batches[STORE_BATCHES];
    int64_t receipts_put;
    struct buffer receipts_swept; /* the client up to which old receipts were last looked for */
};

/* Notes an error unless `code` is a success. */
bool sql_check(struct store *store, int code);
bool sql_script(struct store *store, const char *text);

/* The statement for `text`, which must be static: statements are cached by its address. It is
 * NULL after an error, which every function here accepts.
 *
 * Each letter of `types` binds one argument: i an int64_t, t a string or NULL, b a struct buffer
 * pointer. */
sqlite3_stmt *sql_prepare(struct store *store, const char *text, const char *types, ...);
/* True while there is a row. At the end the statement is reset; before it, call sql_finish(). */
bool sql_step(struct store *store, sqlite3_stmt *statement);
void sql_finish(sqlite3_stmt *statement);
/* Opens the transaction, unless it is open. */
void sql_begin(struct store *store);
/* Runs a change within the transaction. Returns the number of rows changed. */
int64_t sql_change(struct store *store, sqlite3_stmt *statement);
/* The first column of the first row; 0 for NULL or no row. */
int64_t sql_number(struct store *store, sqlite3_stmt *statement);
const char *sql_text(sqlite3_stmt *statement, int column);
void sql_bytes(sqlite3_stmt *statement, int column, struct buffer *out);

/* Brings the schema to the current version. */
bool schema_migrate(struct store *store, int64_t from);
int64_t schema_version(void);
#define SCHEMA_APPLICATION_ID 0x706f6f6c /* "pool" */

/* Stores each distinct run of bytes once, until no job uses it. 0 stands for none. */
int64_t blob_put(struct store *store, const struct buffer *data);
void blob_get(struct store *store, int64_t id, struct buffer *out);
void blob_use(struct store *store, int64_t id, int64_t change);
void blob_write_uses(struct store *store);

void batches_write_back(struct store *store);
