#include "client/io/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "client/io/report.h"

enum { CHUNK_BYTES = 64 << 10 };

ssize_t input_read(int fd, struct buffer *into)
{
    for (;;) {
        const ssize_t length = read(fd, buffer_reserve(into, CHUNK_BYTES), CHUNK_BYTES);
        buffer_commit(into, length > 0 ? (size_t)length : 0);
        if (length >= 0 || errno != EAGAIN)
            return length;
        /* Another program made the descriptor that we share non-blocking. */
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    }
}

void input_fill(struct buffer *into, size_t least)
{
    for (ssize_t length = 1; length > 0 && into->length < least;)
        if ((length = input_read(STDIN_FILENO, into)) < 0)
            report_die(EX_IOERR, "cannot read stdin: %s", strerror(errno));
}
