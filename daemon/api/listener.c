#include "daemon/api/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/paths.h"

/* A child that a killed daemon was starting holds its socket until it executes its program. */
#define CONNECT_TRIES 30
#define CONNECT_PAUSE_US 10000

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool peer_has_died(int fd)
{
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", peer.pid);
    return access(program, F_OK) < 0 && errno == ENOENT;
}

/* 0 if something listens there, and otherwise an errno. */
static int try_connect(const struct sockaddr_un *address)
{
    for (int tries = 1;; tries++) {
        AUTO_CLOSE int fd = new_socket();
        if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0)
            return errno == EAGAIN ? 0 : errno;
        if (tries == CONNECT_TRIES || !peer_has_died(fd))
            return 0;
        usleep(CONNECT_PAUSE_US);
    }
}

bool listener_check_free(const char *path, struct error *error)
{
    struct sockaddr_un address;
    struct stat status;
    if (!paths_socket_address(path, &address, error))
        return false;
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, ERROR_UNAVAILABLE, "%s exists and is not a socket", path);
    const int failure = try_connect(&address);
    if (failure == 0)
        return error_set(error, ERROR_UNAVAILABLE, "another daemon is already running on %s", path);
    return failure == ECONNREFUSED || failure == ENOENT ||
           error_set(error, ERROR_UNAVAILABLE, "cannot use the socket %s: %s", path,
                     strerror(failure));
}

static int bind_anew(const char *path, struct error *error)
{
    struct sockaddr_un address;
    if (!listener_check_free(path, error) || !paths_socket_address(path, &address, error))
        return -1;
    unlink(path);
    int fd = new_socket();
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        chmod(path, 0600) < 0 || listen(fd, SOMAXCONN) < 0) {
        error_set(error, ERROR_UNAVAILABLE, "cannot listen on %s: %s", path, strerror(errno));
        close_pointee(&fd);
    }
    return fd;
}

/* The lock keeps a second daemon from taking a socket that is bound, but not yet listening, for a
 * stale one. */
int listener_open(const char *path, struct error *error)
{
    AUTO_FREE char *folder = xstrdup(path);
    const mode_t mask = umask(022); /* other users may have to reach the socket */
    paths_make_folder(dirname(folder), 0755);
    umask(mask);
    AUTO_FREE char *lock_path = xasprintf("%s.lock", path);
    AUTO_CLOSE int lock = open(lock_path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0) {
        error_set(error, ERROR_UNAVAILABLE, "cannot listen on %s: %s", path,
                  errno == EWOULDBLOCK ? "another daemon is starting there" : strerror(errno));
        return -1;
    }
    const int fd = bind_anew(path, error);
    unlink(lock_path);
    return fd;
}
