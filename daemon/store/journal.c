/* The file's layout is part of the stored format. Numbers are in the machine's byte order.
 *
 *   entry       u64 checksum, u64 length, statements
 *   statement   u8 its number, string its SQL (empty if an earlier one gave it), u8 count, values
 *   value       u8 enum sql_type, then an i64 for a number, or a string for text and bytes
 *   string      u32 length, bytes */
#include "daemon/store/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/hash.h"
#include "daemon/store/sql.h"

#define FILE_BYTES (256 << 10)

struct entry {
    uint64_t sum, length;
};

static uint64_t next_sum(uint64_t last, const char *bytes, size_t length)
{
    const uint64_t both[] = {last, hash_bytes(bytes, length)};
    return hash_bytes(both, sizeof(both)) | 1;
}

/* A block at a time: the kernel caches a file in pieces as large as the writes that made them, and
 * flushes whole pieces. A failure shows when an entry is written. */
void journal_wipe(const struct journal *journal)
{
    static const char zeros[4096];
    for (off_t at = 0; at < FILE_BYTES && pwrite(journal->fd, zeros, sizeof(zeros), at) > 0;)
        at += (off_t)sizeof(zeros);
}

/* It gets its full size at once, since a flush costs double if the file has grown. */
bool journal_open(struct journal *journal, struct error *error)
{
    struct stat status;
    journal->fd = open(JOURNAL_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (journal->fd < 0 || fchmod(journal->fd, 0600) < 0 || fstat(journal->fd, &status) < 0)
        return error_set(error, ERROR_UNAVAILABLE, "cannot open " JOURNAL_FILE ": %s",
                         strerror(errno));
    posix_fadvise(journal->fd, 0, 0, POSIX_FADV_RANDOM);
    if (status.st_size > 0)
        return true;
    journal_wipe(journal);
    AUTO_CLOSE int folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fsync(folder) == 0 || error_set(error, ERROR_UNAVAILABLE,
                                           "cannot flush the state folder: %s", strerror(errno));
}

void journal_close(struct journal *journal)
{
    close_pointee(&journal->fd);
    buffer_free(&journal->turn);
}

bool journal_is_free(const struct store *store)
{
    return store->journal.length == 0 && store->flushed >= store->journal.kept_until;
}

static void begin_turn(struct journal *journal)
{
    if (journal->turn.capacity > FILE_BYTES / 16)
        buffer_free(&journal->turn);
    buffer_set(&journal->turn, &(struct entry){0}, sizeof(struct entry));
    journal->overrun = !journal->sum;
}

static void put(struct journal *journal, const void *data, size_t length)
{
    journal->overrun |= journal->length + journal->turn.length + length > FILE_BYTES;
    if (!journal->overrun)
        buffer_append(&journal->turn, data, length);
}

static void put_string(struct journal *journal, const void *data, size_t length)
{
    put(journal, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
    put(journal, data, length);
}

void journal_note(struct journal *journal, const struct sql_binding *binding)
{
    if (journal->overrun)
        return;
    put(journal, &binding->number, 1);
    put_string(journal, binding->text, journal->named[binding->number] ? 0 : strlen(binding->text));
    journal->named[binding->number] = true;
    put(journal, &binding->count, 1);
    for (const struct sql_value *value = binding->values; value < binding->values + binding->count;
         value++) {
        put(journal, &(uint8_t){(uint8_t)value->type}, 1);
        if (value->type == SQL_NUMBER)
            put(journal, &value->number, sizeof(value->number));
        else if (value->type != SQL_NULL)
            put_string(journal, value->data, value->length);
    }
}

bool journal_append(struct store *store)
{
    struct journal *journal = &store->journal;
    struct buffer *turn = &journal->turn;
    if (journal->overrun || store->flushed < journal->kept_until)
        return false;
    const size_t length = turn->length - sizeof(struct entry);
    const struct entry entry = {next_sum(journal->sum, turn->data + sizeof(entry), length), length};
    memcpy(turn->data, &entry, sizeof(entry));
    if (pwrite(journal->fd, turn->data, turn->length, (off_t)journal->length) !=
        (ssize_t)turn->length)
        return false;
    store->files[FLUSHED_JOURNAL].written_in = ++store->commits;
    journal->sum = entry.sum;
    journal->length += turn->length;
    begin_turn(journal);
    return true;
}

static void begin_chain(struct journal *journal, uint64_t seed)
{
    journal->sum = seed;
    journal->length = 0;
    memset(journal->named, 0, sizeof(journal->named));
}

void journal_fold(struct store *store)
{
    struct journal *journal = &store->journal;
    uint64_t seed;
    sqlite3_randomness(sizeof(seed), &seed);
    journal->overrun = true;
    store_set_meta(store, "journal_seed", (int64_t)seed);
    checkpoint_before_write(store);
    sql_step(store, sql_prepare(store, "COMMIT", ""));
    if (store->failure)
        return;
    store->files[FLUSHED_LOG].written_in = ++store->commits;
    if (journal->length > 0)
        journal->kept_until = store->commits;
    begin_chain(journal, seed);
    begin_turn(journal);
    if (journal->replayed && sql_script(store, "PRAGMA cache_spill = ON"))
        journal->replayed = false;
    checkpoint_after_write(store);
}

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

static bool replay_entry(struct replay *replay, const char *bytes, size_t size)
{
    struct store *store = replay->store;
    struct journal *journal = &store->journal;
    struct entry entry;
    if (!journal->sum || size < sizeof(entry))
        return false;
    memcpy(&entry, bytes, sizeof(entry));
    replay->next = bytes + sizeof(entry);
    if (entry.length > size - sizeof(entry) ||
        entry.sum != next_sum(journal->sum, replay->next, entry.length))
        return false;
    replay->end = replay->next + entry.length;
    journal->sum = entry.sum;
    journal->length += sizeof(entry) + entry.length;
    sql_begin(store);
    while (replay->next < replay->end && !store->failure)
        replay_statement(replay);
    return !store->failure;
}

void journal_replay(struct store *store)
{
    struct journal *journal = &store->journal;
    struct replay replay = {.store = store};
    AUTO_FREE char *file = xcalloc(1, FILE_BYTES);
    const ssize_t size = pread(journal->fd, file, FILE_BYTES, 0);
    journal->replayed |= sql_script(store, "PRAGMA cache_spill = OFF");
    begin_chain(journal, (uint64_t)store_meta(store, "journal_seed"));
    if (size < 0)
        sql_check(store, SQLITE_IOERR);
    while (size > 0 &&
           replay_entry(&replay, file + journal->length, (size_t)size - journal->length))
        continue;
    for (size_t i = 0; i < COUNT_OF(replay.statements); i++)
        sqlite3_finalize(replay.statements[i]);
    begin_turn(journal);
    store->changed = false;
}
