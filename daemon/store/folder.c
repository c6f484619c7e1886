#include "daemon/store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/paths.h"

#define LUSTRE_MAGIC 0x0bd00bd0
#define GPFS_MAGIC 0x47504653
#define BEEGFS_MAGIC 0x19830326

/* A daemon that was just killed holds its lock for a moment more. */
#define LOCK_TRIES 30
#define LOCK_PAUSE_US 10000

static bool is_local(int fd, const char *path, struct error *error)
{
    static const unsigned remote[] = {
        NFS_SUPER_MAGIC,  SMB_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
        CEPH_SUPER_MAGIC, AFS_SUPER_MAGIC, AFS_FS_MAGIC,     CODA_SUPER_MAGIC,
        V9FS_MAGIC,       LUSTRE_MAGIC,    GPFS_MAGIC,       BEEGFS_MAGIC,
    };
    struct statfs system = {0};
    fstatfs(fd, &system);
    for (size_t i = 0; i < COUNT_OF(remote); i++)
        if ((unsigned)system.f_type == remote[i])
            return error_set(
                error, ERROR_UNAVAILABLE,
                "%s is on a network file system, where locks and flushes cannot be relied on. "
                "Name a local folder with --state-dir or $POOLD_STATE_DIR",
                path);
    return true;
}

static bool lock(int fd, const char *path, struct error *error)
{
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK)
            return error_set(error, ERROR_UNAVAILABLE, "cannot lock %s: %s", path, strerror(errno));
        if (tries == LOCK_TRIES)
            return error_set(error, ERROR_UNAVAILABLE,
                             "another daemon is already running on the state folder %s", path);
        usleep(LOCK_PAUSE_US);
    }
    return true;
}

int folder_enter(const char *path, int held, struct error *error)
{
    const int unmade = paths_make_folder(path, 0700);
    if (!paths_same_file(path, ".")) /* it was replaced before the restart */
        close_pointee(&held);
    int fd = held >= 0 ? held : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fchdir(fd) < 0) {
        error_set(error, ERROR_UNAVAILABLE, "cannot use the state folder %s: %s", path,
                  strerror(unmade ? -unmade : errno));
        close_pointee(&fd);
    } else if (!is_local(fd, path, error) || !lock(fd, path, error)) {
        close_pointee(&fd);
    }
    return fd;
}
