#include "daemon/store/sql.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* How long one connection waits for the other, during a checkpoint. */
#define BUSY_MS 60000

int sql_connect(sqlite3 **db, int flags)
{
    const int code = sqlite3_open_v2(DATABASE, db, flags, "unix-excl");
    if (code)
        return code;
    sqlite3_busy_timeout(*db, BUSY_MS);
    return sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
}

bool sql_check(struct store *store, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    if (store->failure)
        return false;
    const bool sqlites = sqlite3_errcode(store->db) == code;
    const int system = code != SQLITE_IOERR && code != SQLITE_CANTOPEN ? 0
                       : sqlites ? sqlite3_system_errno(store->db)
                                 : errno;
    store->failure = code;
    store->damaged |= code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    snprintf(store->cause, sizeof(store->cause), "%s%s%s",
             sqlites ? sqlite3_errmsg(store->db) : sqlite3_errstr(code), system ? ": " : "",
             system ? strerror(system) : "");
    return false;
}

bool sql_report(const struct store *store, struct error *error)
{
    return error_set(error, ERROR_UNAVAILABLE, "cannot use the database: %s", store->cause);
}

bool sql_script(struct store *store, const char *text)
{
    return !store->failure && sql_check(store, sqlite3_exec(store->db, text, NULL, NULL, NULL));
}

static sqlite3_stmt *cached(struct store *store, const char *text)
{
    size_t i = 0;
    while (store->statements[i].text && store->statements[i].text != text)
        i++;
    assert(i + 1 < STORE_STATEMENTS);
    if (!store->statements[i].text && !store->failure &&
        sql_check(store, sqlite3_prepare_v3(store->db, text, -1, SQLITE_PREPARE_PERSISTENT,
                                            &store->statements[i].statement, NULL)))
        store->statements[i].text = text;
    return store->failure ? NULL : store->statements[i].statement;
}

void sql_bind_at(sqlite3_stmt *statement, int position, struct sql_value value)
{
    if (!statement)
        return;
    if (value.type == SQL_NUMBER)
        sqlite3_bind_int64(statement, position, value.number);
    else if (value.type == SQL_TEXT)
        sqlite3_bind_text(statement, position, value.data, (int)value.length, SQLITE_STATIC);
    else if (value.type == SQL_BYTES)
        sqlite3_bind_blob64(statement, position, value.data, value.length, SQLITE_STATIC);
    else
        sqlite3_bind_null(statement, position);
}

static void bind_next(struct store *store, struct sql_value value)
{
    sql_bind_at(store->prepared, ++store->bound, value);
}

void sql_bind_number(struct store *store, int64_t number)
{
    bind_next(store, (struct sql_value){SQL_NUMBER, .number = number});
}

void sql_bind_buffer(struct store *store, enum sql_type type, const struct buffer *bytes)
{
    bind_next(store,
              (struct sql_value){bytes->length ? type : SQL_NULL, 0, bytes->data, bytes->length});
}

static struct sql_value next_argument(char type, va_list *arguments)
{
    if (type == 'i')
        return (struct sql_value){SQL_NUMBER, .number = va_arg(*arguments, int64_t)};
    if (type == 't') {
        const char *text = va_arg(*arguments, const char *);
        return (struct sql_value){text ? SQL_TEXT : SQL_NULL, 0, text, text ? strlen(text) : 0};
    }
    const struct buffer *bytes = va_arg(*arguments, const struct buffer *);
    return (struct sql_value){SQL_BYTES, 0, buffer_text(bytes), bytes->length};
}

sqlite3_stmt *sql_prepare(struct store *store, const char *text, const char *types, ...)
{
    store->prepared = cached(store, text);
    store->bound = 0;
    va_list arguments;
    va_start(arguments, types);
    for (const char *type = types; *type; type++)
        bind_next(store, next_argument(*type, &arguments));
    va_end(arguments);
    return store->prepared;
}

bool sql_step(struct store *store, sqlite3_stmt *statement)
{
    const int code = statement && !store->failure ? sqlite3_step(statement) : SQLITE_DONE;
    if (code == SQLITE_ROW)
        return true;
    sql_check(store, code);
    sqlite3_reset(statement);
    return false;
}

void sql_begin(struct store *store)
{
    if (sqlite3_get_autocommit(store->db))
        sql_step(store, sql_prepare(store, "BEGIN IMMEDIATE", ""));
    store->changed = true;
    store->writes++;
}

int64_t sql_change(struct store *store, sqlite3_stmt *statement)
{
    sql_begin(store);
    while (sql_step(store, statement))
        continue;
    return store->failure ? 0 : sqlite3_changes(store->db);
}

int64_t sql_number(struct store *store, sqlite3_stmt *statement)
{
    const int64_t number = sql_step(store, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return number;
}

bool sql_first_bytes(struct store *store, sqlite3_stmt *statement, struct buffer *out)
{
    const bool found = sql_step(store, statement);
    if (found)
        sql_bytes(statement, 0, out);
    sqlite3_reset(statement);
    return found;
}

const char *sql_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

void sql_bytes(sqlite3_stmt *statement, int column, struct buffer *out)
{
    const void *data = sqlite3_column_blob(statement, column);
    if (data)
        buffer_set(out, data, (size_t)sqlite3_column_bytes(statement, column));
    else
        buffer_free(out);
}
