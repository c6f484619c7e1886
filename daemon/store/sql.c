#include "daemon/store/sql.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

bool sql_check(struct store *store, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    if (store->failure)
        return false;
    const int system =
        code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(store->db) : 0;
    store->failure = code;
    snprintf(store->cause, sizeof(store->cause), "%s%s%s", sqlite3_errmsg(store->db),
             system ? ": " : "", system ? strerror(system) : "");
    return false;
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
    if (!store->statements[i].text &&
        sql_check(store, sqlite3_prepare_v3(store->db, text, -1, SQLITE_PREPARE_PERSISTENT,
                                            &store->statements[i].statement, NULL)))
        store->statements[i].text = text;
    return store->statements[i].statement;
}

sqlite3_stmt *sql_prepare(struct store *store, const char *text, const char *types, ...)
{
    if (store->behind && !store->failure)
        store->failure = SQLITE_IOERR; /* the cause is still that of the replay */
    sqlite3_stmt *statement = store->failure ? NULL : cached(store, text);
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; statement && types[i]; i++) {
        if (types[i] == 'i') {
            sqlite3_bind_int64(statement, i + 1, va_arg(arguments, int64_t));
        } else if (types[i] == 't') {
            sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC);
        } else {
            const struct buffer *bytes = va_arg(arguments, const struct buffer *);
            sqlite3_bind_blob64(statement, i + 1, buffer_text(bytes), bytes->length, SQLITE_STATIC);
        }
    }
    va_end(arguments);
    return statement;
}

bool sql_step(struct store *store, sqlite3_stmt *statement)
{
    const int code = statement && !store->failure ? sqlite3_step(statement) : SQLITE_DONE;
    if (code == SQLITE_ROW)
        return true;
    sql_check(store, code);
    sql_finish(statement);
    return false;
}

void sql_finish(sqlite3_stmt *statement)
{
    sqlite3_reset(statement);
}

void sql_begin(struct store *store)
{
    if (sqlite3_get_autocommit(store->db))
        sql_step(store, sql_prepare(store, "BEGIN IMMEDIATE", ""));
    store->changed = true;
}

int64_t sql_change(struct store *store, sqlite3_stmt *statement)
{
    sql_begin(store);
    while (sql_step(store, statement))
        continue;
    if (!store->failure)
        journal_note(&store->journal, statement);
    return store->failure ? 0 : sqlite3_changes64(store->db);
}

int64_t sql_number(struct store *store, sqlite3_stmt *statement)
{
    const int64_t number = sql_step(store, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sql_finish(statement);
    return number;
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
