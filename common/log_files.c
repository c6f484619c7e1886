#include "common/log_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LOG_ROOT "logs"
#define JOBS_PER_FOLDER 1000
#define DISK_FLOOR_BYTES ((int64_t)64 << 20)

static struct log_path folder_of(struct log_name name)
{
    struct log_path path;

    snprintf(path.text, sizeof path.text, LOG_ROOT "/%" PRId64, name.job / JOBS_PER_FOLDER);
    return path;
}

struct log_path log_file_path(struct log_name name)
{
    struct log_path path;

    snprintf(path.text, sizeof path.text, LOG_ROOT "/%" PRId64 "/%" PRId64 ".%" PRId64 ".%s",
             name.job / JOBS_PER_FOLDER, name.job, name.attempt,
             name.stream == STREAM_STDOUT ? "out" : "err");
    return path;
}

int log_file_open_read(struct log_name name)
{
    int fd = open(log_file_path(name).text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

    return fd < 0 ? -errno : fd;
}

static bool make_folder(const char *path)
{
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

/* A prune may remove the empty folder between our making it and using it, so this retries. */
static int open_making_folder(struct log_name name, int flags)
{
    for (int round = 0; round < 100; round++) {
        int fd = open(log_file_path(name).text, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags,
                      0600);

        if (fd >= 0)
            return fd;
        if (errno != ENOENT || !make_folder(LOG_ROOT) || !make_folder(folder_of(name).text))
            return -errno;
    }
    return -ENOENT;
}

int log_file_open_write(struct log_name name)
{
    int fd = open_making_folder(name, 0);

    if (fd >= 0)
        lseek(fd, 0, SEEK_END);
    return fd;
}

int log_file_create(struct log_name name)
{
    return open_making_folder(name, O_TRUNC);
}

int64_t log_file_size(struct log_name name)
{
    struct stat status;

    return stat(log_file_path(name).text, &status) == 0 ? status.st_size : 0;
}

int64_t log_file_written_at(struct log_name name)
{
    struct stat status;

    if (stat(log_file_path(name).text, &status) < 0)
        return 0;
    return status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
}

void log_file_remove(struct log_name name)
{
    if (unlink(log_file_path(name).text) == 0)
        rmdir(folder_of(name).text);
}

/* The free bytes above a part of the floor. A disk that gives no size is taken to have room. */
static int64_t spare_above(int floor_divisor)
{
    struct statvfs disk;

    if (statvfs(".", &disk) < 0 || disk.f_blocks == 0)
        return INT64_MAX;
    int64_t size = (int64_t)(disk.f_blocks * disk.f_frsize);
    int64_t available = (int64_t)(disk.f_bavail * disk.f_frsize);
    return available - MIN(DISK_FLOOR_BYTES, size / 8) / floor_divisor;
}

int64_t state_disk_spare(void)
{
    return spare_above(1);
}

bool state_disk_is_low(void)
{
    return state_disk_spare() < 0;
}

bool state_disk_takes_tails(void)
{
    return spare_above(2) >= 0;
}
