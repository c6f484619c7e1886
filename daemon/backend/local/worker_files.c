#include "daemon/backend/local/worker_files.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/paths.h"
#include "common/process.h"
#include "common/units.h"
#include "daemon/backend/local/codec.h"

#define RECORD_SUFFIX ""
#define SOCKET_SUFFIX ".sock"
#define BOARD_SUFFIX ".board"
#define LISTEN_BACKLOG 16

/* Relative, so that it fits an address however deep the state folder is. */
static struct sockaddr_un address_of(int64_t serial, const char *suffix)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, RECORD_FOLDER "/%" PRId64 "%s", serial,
             suffix);
    return address;
}

int worker_files_create_record(int64_t serial)
{
    if (mkdir(RECORD_FOLDER, 0700) < 0 && errno != EEXIST)
        return -1;
    int fd = open(address_of(serial, RECORD_SUFFIX).sun_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                  0600);
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) < 0 || !record_write(fd, &(struct record){0})))
        close_pointee(&fd);
    return fd;
}

int worker_files_open_record(int64_t serial)
{
    return open(address_of(serial, RECORD_SUFFIX).sun_path, O_RDONLY | O_CLOEXEC);
}

int worker_files_read_record(int fd, uint32_t position, struct record *record)
{
    char page[RECORD_BYTES];
    const ssize_t got = pread(fd, page, sizeof page, (off_t)position * RECORD_BYTES);
    const struct buffer bytes = {.data = page, .length = (size_t)got};

    if (got < 0)
        return -errno;
    return codec_decode_record(&bytes, record) ? 0 : -EBADMSG;
}

int worker_files_find_record(int fd, int64_t job, int64_t attempt, struct record *record)
{
    const off_t size = lseek(fd, 0, SEEK_END);
    const off_t count = MIN((size + RECORD_BYTES - 1) / RECORD_BYTES, RECORD_POSITIONS);
    int failure = count > 0 ? 0 : -EBADMSG;

    for (uint32_t position = 0; position < count; position++) {
        const int result = worker_files_read_record(fd, position, record);
        if (result == 0 && record_is_about(record, job, attempt))
            return 0;
        failure = failure ? failure : result;
    }
    return failure;
}

bool worker_files_empty_record(int64_t serial)
{
    AUTO_CLOSE int fd = open(address_of(serial, RECORD_SUFFIX).sun_path, O_WRONLY | O_CLOEXEC);

    return fd >= 0 && record_write(fd, &(struct record){0}) && ftruncate(fd, RECORD_BYTES) == 0;
}

char *worker_files_board_path(int64_t serial)
{
    return xstrdup(address_of(serial, BOARD_SUFFIX).sun_path);
}

static struct short_text record_in_proc(pid_t worker)
{
    struct short_text path;

    snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", worker, WORKER_FD_RECORD);
    return path;
}

static bool holds_record(pid_t worker, const void *path)
{
    char target[PATH_MAX] = "";

    return readlink(record_in_proc(worker).text, target, sizeof target - 1) > 0 &&
           strcmp(target, path) == 0;
}

int worker_files_open_deleted_record(int64_t serial)
{
    AUTO_PROCESSES struct process_list holders = {0};
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_FREE char *path = xasprintf("%s/%s (deleted)", folder ? folder : "",
                                     address_of(serial, RECORD_SUFFIX).sun_path);
    int result = process_list_matching(&holders, holds_record, path);

    if (holders.count > 0)
        return open(record_in_proc(holders.items[0].pid).text, O_RDONLY | O_CLOEXEC);
    errno = result < 0 ? -result : ENOENT;
    return -1;
}

bool worker_files_are_elsewhere(pid_t worker, int64_t serial)
{
    const struct short_text held = record_in_proc(worker);

    return !paths_same_file(held.text, address_of(serial, RECORD_SUFFIX).sun_path) &&
           access(held.text, F_OK) == 0;
}

static int new_socket(int type)
{
    return socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int worker_files_listen(int64_t serial)
{
    struct sockaddr_un address = address_of(serial, SOCKET_SUFFIX);
    int fd = new_socket(SOCK_STREAM);

    /* The file that bind() makes takes its mode from the socket. */
    if (fd >= 0 &&
        (fchmod(fd, 0600) < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
         listen(fd, LISTEN_BACKLOG) < 0))
        close_pointee(&fd);
    return fd;
}

static int connect_to(struct sockaddr_un address, int type)
{
    int fd = new_socket(type);

    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        close_pointee(&fd);
    return fd;
}

int worker_files_connect(int64_t serial)
{
    return connect_to(address_of(serial, SOCKET_SUFFIX), SOCK_STREAM);
}

int worker_files_connect_terminal(int64_t job, int64_t attempt)
{
    return connect_to(record_terminal_address(job, attempt), SOCK_SEQPACKET);
}

void worker_files_remove(int64_t serial)
{
    unlink(address_of(serial, BOARD_SUFFIX).sun_path);
    unlink(address_of(serial, SOCKET_SUFFIX).sun_path);
    unlink(address_of(serial, RECORD_SUFFIX).sun_path);
}

static void visit_others(bool (*keep)(int64_t serial), void (*visit)(int64_t serial))
{
    __attribute__((cleanup(globfree))) glob_t found = {0};

    glob(RECORD_FOLDER "/[0-9]*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const int64_t serial = strtoll(basename(found.gl_pathv[i]), NULL, 10);

        if (!keep(serial))
            visit(serial);
    }
}

static bool holds_file(pid_t worker, const void *path)
{
    return paths_same_file(record_in_proc(worker).text, path);
}

static void stop_holder(int64_t serial)
{
    AUTO_PROCESSES struct process_list holders = {0};

    process_list_matching(&holders, holds_file, address_of(serial, RECORD_SUFFIX).sun_path);
    for (size_t i = 0; i < holders.count; i++)
        if (strcmp(holders.items[i].name, WORKER_PROGRAM) == 0)
            process_signal(holders.items[i].pid, SIGTERM);
}

void worker_files_stop_others(bool (*keep)(int64_t serial))
{
    visit_others(keep, stop_holder);
}

void worker_files_remove_others(bool (*keep)(int64_t serial))
{
    visit_others(keep, worker_files_remove);
}
