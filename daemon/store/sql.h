/* Statements, for the store's own files. */
#pragma once

#include <sqlite3.h>
#include <sys/stat.h>

#include "daemon/store/batches.h"
#include "daemon/store/flush.h"
#include "daemon/store/jobs.h"
#include "daemon/store/journal.h"

#define DATABASE "poold.db"

#define STORE_STATEMENTS 192
#define STORE_VALUES 65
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

/* The numbers are stored, in the journal. */
enum sql_type { SQL_NULL, SQL_NUMBER, SQL_TEXT, SQL_BYTES };

struct sql_value {
    enum sql_type type;
    int64_t number;
    const char *data; /* borrowed until the statement has run */
    size_t length;
};

/* A statement with its parameters. */
struct sql_binding {
    const char *text;
    sqlite3_stmt *statement;
    uint8_t number, count;
    struct sql_value values[STORE_VALUES];
};

struct checkpoint {
    enum { CHECKPOINT_NONE, CHECKPOINT_DUE, CHECKPOINT_COPYING } stage;
    int log_pages;     /* one is due once the log has so many */
    int64_t cut_in;    /* the commit that last cut the log */
    bool sealed_by_us; /* SQLite's own flushes are off until the next fold */
};

struct store {
    sqlite3 *db;
    const char *folder;
    char identity[17];
    struct stat opened[STORE_FILES];
    struct journal journal;
    struct checkpoint checkpoint;
    struct {
        int fds[FLUSH_LANES];
        int64_t written_in; /* the commit that last wrote to it */
    } files[FLUSHED_FILES];
    int64_t writes, commits, flushed;
    bool changed;     /* since the last commit */
    bool behind;      /* the journal could not be replayed, so nothing may be read or written */
    bool in_doubt;    /* a flush has failed, so the log on the disk may have a hole */
    bool damaged;     /* a read has shown it; no rollback clears this */
    bool has_deleted; /* a job, since it last shrank */
    int failure;      /* SQLITE_OK, or the first error's code */
    char cause[256];
    struct {
        const char *text;
        sqlite3_stmt *statement;
    } statements[STORE_STATEMENTS];
    struct sql_binding binding; /* of the latest sql_prepare() */
    struct tally blob_uses[STORE_TALLIES];
    struct cached_batch batches[STORE_BATCHES];
    int64_t receipts_put;
    struct buffer receipts_swept; /* the client up to which old receipts were last looked for */
};

/* Returns SQLite's code. Only connections of this process can share the database. */
int sql_connect(sqlite3 **db, int flags);

/* Notes an error unless `code` is a success. */
bool sql_check(struct store *store, int code);
/* Returns false, with the error that was noted. */
bool sql_report(const struct store *store, struct error *error);
bool sql_script(struct store *store, const char *text);

/* The statement for `text`, which must be static: statements are cached by its address. It is
 * NULL after an error, which every function here accepts.
 *
 * Each letter of `types` binds one argument: i an int64_t, t a string or NULL, b a struct buffer
 * pointer. */
sqlite3_stmt *sql_prepare(struct store *store, const char *text, const char *types, ...);
/* Binds the next parameter of the statement that was last prepared. */
void sql_bind(struct store *store, struct sql_value value);
void sql_bind_at(sqlite3_stmt *statement, int position, struct sql_value value);
/* True while there is a row. At the end the statement is reset; before it, call sql_finish(). */
bool sql_step(struct store *store, sqlite3_stmt *statement);
void sql_finish(sqlite3_stmt *statement);
/* Opens the transaction, unless it is open. */
void sql_begin(struct store *store);
/* Drops it, journaled commits too, and all that is cached of it. */
void sql_drop_transaction(struct store *store);
/* Runs the statement that was last prepared, as a change within the transaction. Returns the number
 * of rows changed. */
int64_t sql_change(struct store *store, sqlite3_stmt *statement);
/* The first column of the first row; 0 for NULL or no row. */
int64_t sql_number(struct store *store, sqlite3_stmt *statement);
/* The same for text or bytes. With no row it returns false, and leaves `out` alone. */
bool sql_first_bytes(struct store *store, sqlite3_stmt *statement, struct buffer *out);

/* Each prepares a statement and runs it. The last arguments are those of sql_prepare(). */
#define sql_write(store, ...) sql_change(store, sql_prepare(store, __VA_ARGS__))
#define sql_read(store, ...) sql_number(store, sql_prepare(store, __VA_ARGS__))
#define sql_read_bytes(store, out, ...) sql_first_bytes(store, sql_prepare(store, __VA_ARGS__), out)

/* A commit that SQLite makes, whatever the journal could take. */
bool sql_fold(struct store *store, struct error *error);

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
void job_use_blobs(struct store *store, const struct job *job, int64_t change);

void batches_write_back(struct store *store);

void checkpoint_watch_log(struct store *store);
void checkpoint_demand(struct store *store);
/* All of a checkpoint that is yet to be done, at once. With no transaction open. */
bool checkpoint_empty_log(struct store *store);
/* Around each of SQLite's commits. */
void checkpoint_before_write(struct store *store);
void checkpoint_after_write(struct store *store);
