/* Running the journal's statements again, after a crash or a rollback. */
#include <unistd.h>

#include "daemon/store/sql.h"

struct replay {
    struct store *store;
    const char *next, *end;
    sqlite3_stmt *statements[UINT8_MAX + 1];
};

/* NULL, and the store fails, if the entry is too short. */
static const char *take(struct replay *replay, size_t length)
{
    if (length > (size_t)(replay->end - replay->next))
        sql_check(replay->store, SQLITE_CORRUPT);
    if (replay->store->failure)
        return NULL;
    replay->next += length;
    return replay->next - length;
}

static void take_into(struct replay *replay, void *into, size_t length)
{
    const char *bytes = take(replay, length);
    if (bytes)
        memcpy(into, bytes, length);
}

static uint8_t take_byte(struct replay *replay)
{
    uint8_t byte = 0;
    take_into(replay, &byte, 1);
    return byte;
}

static struct sql_value take_value(struct replay *replay, enum sql_type type)
{
    struct sql_value value = {.type = type};
    uint32_t length = 0;
    if (type == SQL_NUMBER) {
        take_into(replay, &value.number, sizeof(value.number));
    } else if (type != SQL_NULL) {
        take_into(replay, &length, sizeof(length));
        value.data = take(replay, length);
        value.length = value.data ? length : 0;
    }
    return value;
}

static void replay_statement(struct replay *replay)
{
    struct store *store = replay->store;
    sqlite3_stmt **statement = &replay->statements[take_byte(replay)];
    const struct sql_value text = take_value(replay, SQL_TEXT);
    if (text.length > 0) {
        sqlite3_finalize(*statement);
        sql_check(store,
                  sqlite3_prepare_v2(store->db, text.data, (int)text.length, statement, NULL));
    }
    if (!*statement)
        sql_check(store, SQLITE_CORRUPT);
    for (int count = take_byte(replay), position = 1; position <= count; position++)
        sql_bind_at(*statement, position, take_value(replay, (enum sql_type)take_byte(replay)));
    while (sql_step(store, *statement))
        continue;
}

void replay_journal(struct store *store)
{
    struct journal *journal = &store->journal;
    struct replay replay = {.store = store};
    AUTO_FREE char *file = xcalloc(1, JOURNAL_BYTES);
    const ssize_t size = pread(journal->fd, file, JOURNAL_BYTES, 0);
    journal->replayed |= sql_script(store, "PRAGMA cache_spill = OFF");
    journal_rewind(journal, (uint64_t)store_meta(store, JOURNAL_SEED));
    if (size < 0)
        sql_check(store, SQLITE_IOERR);
    while (!store->failure && (replay.next = journal_next_entry(journal, file, (size_t)size))) {
        replay.end = file + journal->length;
        sql_begin(store);
        while (replay.next < replay.end && !store->failure)
            replay_statement(&replay);
    }
    for (size_t i = 0; i < COUNT_OF(replay.statements); i++)
        sqlite3_finalize(replay.statements[i]);
    journal_begin_entry(journal);
    store->changed = false;
}
