/* Preloaded into the daemon, it makes each flush take 5 ms longer, as on an ordinary SSD or a cloud
 * volume. It also counts them, as the length of the file that $FLUSH_COUNT names. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DELAY_US 5000

static int counter = -1;

__attribute__((constructor)) static void open_counter(void)
{
    const char *path = getenv("FLUSH_COUNT");
    if (path)
        counter = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static int flush_slowly(long call, int fd)
{
    usleep(DELAY_US);
    TEMP_FAILURE_RETRY(write(counter, ".", 1));
    return (int)syscall(call, fd);
}

int fsync(int fd)
{
    return flush_slowly(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return flush_slowly(SYS_fdatasync, fildes);
}
