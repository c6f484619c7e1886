#include "daemon/worker/spool_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES (64 << 10)

static struct buffer last_path;

const char *spool_path(const char *folder, const char *file)
{
    buffer_clear(&last_path);
    buffer_printf(&last_path, "%s/%s", folder, file);
    return last_path.data;
}

const char *spool_last_path(void)
{
    return buffer_text(&last_path);
}

bool spool_read(const char *path, int64_t offset, size_t most, struct buffer *into,
                int64_t *touched_at)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || (touched_at && fstat(fd, &status) < 0) ||
        (offset && lseek(fd, offset, SEEK_SET) < 0))
        return false;
    if (touched_at)
        *touched_at = (int64_t)((uint64_t)status.st_mtim.tv_sec * 1000000000U +
                                (uint64_t)status.st_mtim.tv_nsec);
    for (ssize_t got = 1; got > 0 && most > 0; most -= (size_t)got) {
        const size_t room = MIN(most, READ_BYTES);

        if ((got = read(fd, buffer_reserve(into, room), room)) < 0)
            return false;
        buffer_commit(into, (size_t)got);
    }
    return true;
}

/* On a network file system it is the close that fails. */
bool spool_write(const char *path, int flags, const void *data, size_t length)
{
    const int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0600);

    if (fd < 0)
        return false;
    errno = ENOSPC; /* what a short write means */
    const bool written = length == 0 || write(fd, data, length) == (ssize_t)length;
    return close(fd) == 0 && written;
}

void spool_touch(const char *path)
{
    utimensat(AT_FDCWD, path, NULL, 0);
}

bool spool_read_next(const char *folder, struct spool_name *name, int64_t *touched_at)
{
    AUTO_BUFFER struct buffer bytes = {0};

    *name = (struct spool_name){0};
    if (!spool_read(spool_path(folder, "next"), 0, sizeof name->text - 1, &bytes, touched_at))
        return false;
    memcpy(name->text, buffer_text(&bytes), bytes.length);
    return true;
}

/* A request that a network repeats can fail with EEXIST although it made the link. */
bool spool_claim(const char *attempt, const char *owner, struct spool_name *holder)
{
    const char *path = spool_path(attempt, "claim");

    *holder = (struct spool_name){0};
    if (owner && symlink(owner, path) < 0 && errno != EEXIST)
        return false;
    return readlink(path, holder->text, sizeof holder->text - 1) >= 0 ||
           (!owner && errno == ENOENT);
}

bool spool_is_missing(void)
{
    return errno == ENOENT || errno == ESTALE;
}
