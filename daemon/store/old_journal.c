/* The file's layout. Numbers are in the machine's byte order.
 *
 *   entry       u64 checksum, u64 length, statements
 *   statement   u8 its number, string its SQL (empty if an earlier one gave it), u8 count, values
 *   value       u8 enum sql_type, then an i64 for a number, or a string for text and bytes
 *   string      u32 length, bytes
 *
 * Each entry's checksum continues the last one's, from a seed in the database. So entries are
 * replayed only in order, and only onto the very state that they followed. */
#include "daemon/store/old_journal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/hash.h"
#include "daemon/store/sql.h"

#define JOURNAL_BYTES (256 << 10)
/* Names in the `meta` table. */
#define JOURNAL_SEED "journal_seed"
#define JOURNAL_IN_USE "journal_in_use"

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

/* Steps to the entry that follows, if it is valid. `sum` is the checksum of the last. */
static bool next_entry(struct replay *replay, const char *file_end, uint64_t *sum)
{
    struct {
        uint64_t sum, length;
    } entry;
    if (!*sum || (size_t)(file_end - replay->end) < sizeof(entry))
        return false;
    memcpy(&entry, replay->end, sizeof(entry));
    replay->next = replay->end + sizeof(entry);
    if (entry.length > (size_t)(file_end - replay->next))
        return false;
    const uint64_t both[] = {*sum, hash_bytes(replay->next, entry.length)};
    *sum = hash_bytes(both, sizeof(both)) | 1;
    replay->end = replay->next + entry.length;
    return *sum == entry.sum;
}

void old_journal_replay(struct store *store)
{
    AUTO_CLOSE int fd = open(OLD_JOURNAL, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return;
    AUTO_FREE char *file = xcalloc(1, JOURNAL_BYTES);
    struct replay replay = {.store = store, .end = file};
    const ssize_t size = fd < 0 ? -1 : pread(fd, file, JOURNAL_BYTES, 0);
    if (size < 0)
        sql_check(store, SQLITE_IOERR);
    uint64_t sum = (uint64_t)store_meta(store, JOURNAL_SEED);
    sql_begin(store);
    while (!store->failure && next_entry(&replay, file + size, &sum))
        while (replay.next < replay.end && !store->failure)
            replay_statement(&replay);
    for (size_t i = 0; i < COUNT_OF(replay.statements); i++)
        sqlite3_finalize(replay.statements[i]);
    sql_write(store, "DELETE FROM meta WHERE name IN (?, ?)", "tt", JOURNAL_SEED, JOURNAL_IN_USE);
}

bool old_journal_is_missing(struct store *store)
{
    return store_meta(store, JOURNAL_IN_USE) && access(OLD_JOURNAL, F_OK) != 0;
}
