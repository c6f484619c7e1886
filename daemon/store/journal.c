#include "daemon/store/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/hash.h"
#include "daemon/store/sql.h"

/* For a longer turn a real commit is the cheaper. */
#define TURN_BYTES (16 << 10)
#define FILE_BYTES (256 << 10)

/* The statements follow it, as text with a NUL at the end. */
struct entry {
    uint64_t sum, length;
};

static uint64_t next_sum(uint64_t last, const char *text, size_t length)
{
    const uint64_t both[] = {last, hash_bytes(text, length)};
    return hash_bytes(both, sizeof(both)) | 1;
}

bool journal_open(struct journal *journal, struct error *error)
{
    journal->fd = open(JOURNAL_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return (journal->fd >= 0 && fchmod(journal->fd, 0600) == 0) ||
           error_set(error, ERROR_UNAVAILABLE, "cannot open " JOURNAL_FILE ": %s", strerror(errno));
}

void journal_close(struct journal *journal)
{
    close_pointee(&journal->fd);
    buffer_free(&journal->turn);
}

static void begin_turn(struct journal *journal)
{
    buffer_free(&journal->turn);
    buffer_append(&journal->turn, &(struct entry){0}, sizeof(struct entry));
    journal->overrun = !journal->sum;
}

void journal_note(struct journal *journal, sqlite3_stmt *statement)
{
    if (journal->overrun)
        return;
    char *text = sqlite3_expanded_sql(statement);
    journal->overrun = !text || journal->turn.length + strlen(text) > TURN_BYTES;
    if (!journal->overrun) {
        buffer_append(&journal->turn, text, strlen(text));
        buffer_append(&journal->turn, ";", 1);
    }
    sqlite3_free(text);
}

bool journal_append(struct journal *journal)
{
    struct buffer *turn = &journal->turn;
    if (journal->overrun || journal->length + turn->length >= FILE_BYTES)
        return false;
    buffer_append(turn, "", 1);
    const size_t length = turn->length - sizeof(struct entry);
    const struct entry entry = {next_sum(journal->sum, turn->data + sizeof(entry), length), length};
    memcpy(turn->data, &entry, sizeof(entry));
    if (pwrite(journal->fd, turn->data, turn->length, (off_t)journal->length) !=
        (ssize_t)turn->length)
        return false;
    journal->sum = entry.sum;
    journal->length += turn->length;
    begin_turn(journal);
    return true;
}

void journal_fold(struct store *store, bool to_be_used)
{
    struct journal *journal = &store->journal;
    uint64_t seed = 0;
    if (to_be_used)
        sqlite3_randomness(sizeof(seed), &seed);
    journal->overrun = true;
    if (seed || journal->sum)
        store_set_meta(store, "journal_seed", (int64_t)seed);
    sql_step(store, sql_prepare(store, "COMMIT", ""));
    if (store->failure)
        return;
    journal->sum = seed;
    journal->length = 0;
    begin_turn(journal);
}

static bool replay_entry(struct store *store, const char *bytes, size_t size)
{
    struct journal *journal = &store->journal;
    struct entry entry;
    if (!journal->sum || size < sizeof(entry))
        return false;
    memcpy(&entry, bytes, sizeof(entry));
    const char *text = bytes + sizeof(entry);
    if (entry.length > size - sizeof(entry) ||
        entry.sum != next_sum(journal->sum, text, entry.length))
        return false;
    journal->sum = entry.sum;
    journal->length += sizeof(entry) + entry.length;
    sql_begin(store);
    return sql_script(store, text);
}

void journal_replay(struct store *store)
{
    struct journal *journal = &store->journal;
    AUTO_FREE char *file = xcalloc(1, FILE_BYTES + 1);
    const ssize_t size = pread(journal->fd, file, FILE_BYTES, 0);
    journal->sum = (uint64_t)store_meta(store, "journal_seed");
    journal->length = 0;
    if (size < 0)
        sql_check(store, SQLITE_IOERR);
    while (size > 0 && replay_entry(store, file + journal->length, (size_t)size - journal->length))
        continue;
    begin_turn(journal);
    store->changed = false;
}
