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

bool input_read_at_least(int fd, struct buffer *into, size_t least)
{
    ssize_t length = 1;
    while (length > 0 && into->length < least)
        length = input_read(fd, into);
    return length >= 0;
}

void input_fill(struct buffer *into, size_t least)
{
    if (!input_read_at_least(STDIN_FILENO, into, least))
        report_die(EX_IOERR, "cannot read stdin: %s", strerror(errno));
}
