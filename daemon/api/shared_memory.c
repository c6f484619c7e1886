#include "daemon/api/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/limits.h"

/* Sealed, since memory that the client could shrink would fault when the daemon reads it. */
static int make_sealed(void)
{
    int fd = memfd_create("poold-output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (ftruncate(fd, LIMIT_SHARED_BYTES) < 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0))
        close_pointee(&fd);
    return fd;
}

int shared_memory_open(struct connection *connection, struct log_name name)
{
    shared_memory_free(connection, name.stream);
    if (connection->user->bytes + LIMIT_SHARED_BYTES > LIMIT_SHARING_USER_BYTES)
        return -1;
    int fd = make_sealed();
    char *memory =
        fd < 0 ? MAP_FAILED : mmap(NULL, LIMIT_SHARED_BYTES, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        close_pointee(&fd);
    else
        connection->shared[name.stream] = memory;
    return fd;
}

void shared_memory_free(struct connection *connection, enum stream stream)
{
    if (connection->shared[stream])
        munmap(connection->shared[stream], LIMIT_SHARED_BYTES);
    connection->shared[stream] = NULL;
}
