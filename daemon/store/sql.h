/* Running statements. For the store's own files. */
#pragma once

#include "daemon/store/internal.h"

/* What jobs_by_stage sorts by: 0 finished, 1 running, 2 queued, 3 waiting. */
#define SQL_BY_STAGE "jobs INDEXED BY jobs_by_stage WHERE max(0, 3 - state)"

/* An old journal has these numbers. */
enum sql_type { SQL_NULL, SQL_NUMBER, SQL_TEXT, SQL_BYTES };

struct sql_value {
    enum sql_type type;
    int64_t number;
    const char *data; /* borrowed until the statement has run */
    size_t length;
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
/* Each binds the next parameter of the statement that was last prepared. An empty buffer is NULL.
 */
void sql_bind_number(struct store *store, int64_t number);
void sql_bind_buffer(struct store *store, enum sql_type type, const struct buffer *bytes);
void sql_bind_at(sqlite3_stmt *statement, int position, struct sql_value value);
/* True while there is a row. It resets the statement at the end; a caller that stops sooner must.
 */
bool sql_step(struct store *store, sqlite3_stmt *statement);
/* Opens the transaction, unless it is open. */
void sql_begin(struct store *store);
/* Runs the statement, as a change within the transaction. Returns the number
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

const char *sql_text(sqlite3_stmt *statement, int column);
void sql_bytes(sqlite3_stmt *statement, int column, struct buffer *out);
