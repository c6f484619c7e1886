#include "common/terminal_packet.h"

#include <errno.h>

bool terminal_packet_send(int socket, struct terminal_packet header, const char *data,
                          size_t length)
{
    struct iovec parts[] = {{&header, sizeof header}, {(void *)(uintptr_t)data, length}};

    return sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                   MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/* A peer that closes with packets unread causes one ECONNRESET, ahead of those that it sent. */
ssize_t terminal_packet_receive(int socket, struct terminal_packet *header, char *data, size_t size)
{
    struct iovec parts[] = {{header, sizeof *header}, {data, size}};
    const ssize_t got =
        recvmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_DONTWAIT);

    if (got >= (ssize_t)sizeof *header)
        return got - (ssize_t)sizeof *header;
    header->kind = 0;
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == ECONNRESET)) ? 0 : -1;
}
