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
    for (off_t at = 0; at < JOURNAL_BYTES && pwrite(journal->fd, zeros, sizeof(zeros), at) > 0;)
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
    buffer_free(&journal->pending);
}

bool journal_is_free(const struct journal *journal, int64_t flushed)
{
    return journal->length == 0 && flushed >= journal->kept_until;
}

void journal_begin_entry(struct journal *journal)
{
    if (journal->pending.capacity > JOURNAL_BYTES / 16)
        buffer_free(&journal->pending);
    buffer_set(&journal->pending, &(struct entry){0}, sizeof(struct entry));
    journal->bypassed = !journal->sum;
}

static void put(struct journal *journal, const void *data, size_t length)
{
    journal->bypassed |= journal->length + journal->pending.length + length > JOURNAL_BYTES;
    if (!journal->bypassed)
        buffer_append(&journal->pending, data, length);
}

static void put_string(struct journal *journal, const void *data, size_t length)
{
    put(journal, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
    put(journal, data, length);
}

void journal_note(struct journal *journal, const struct sql_binding *binding)
{
    if (journal->bypassed)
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

bool journal_append(struct journal *journal, int64_t flushed)
{
    struct buffer *pending = &journal->pending;
    if (journal->bypassed || flushed < journal->kept_until)
        return false;
    const size_t length = pending->length - sizeof(struct entry);
    const struct entry entry = {next_sum(journal->sum, pending->data + sizeof(entry), length),
                                length};
    memcpy(pending->data, &entry, sizeof(entry));
    if (pwrite(journal->fd, pending->data, pending->length, (off_t)journal->length) !=
        (ssize_t)pending->length)
        return false;
    journal->sum = entry.sum;
    journal->length += pending->length;
    journal_begin_entry(journal);
    return true;
}

void journal_rewind(struct journal *journal, uint64_t seed)
{
    journal->sum = seed;
    journal->length = 0;
    memset(journal->named, 0, sizeof(journal->named));
}

const char *journal_next_entry(struct journal *journal, const char *file, size_t size)
{
    struct entry entry;
    const size_t start = journal->length + sizeof(entry);
    if (!journal->sum || start > size)
        return NULL;
    memcpy(&entry, file + journal->length, sizeof(entry));
    if (entry.length > size - start ||
        entry.sum != next_sum(journal->sum, file + start, entry.length))
        return NULL;
    journal->sum = entry.sum;
    journal->length = start + entry.length;
    return file + start;
}
