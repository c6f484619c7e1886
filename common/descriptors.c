#include "common/descriptors.h"

#include <string.h>
#include <sys/socket.h>

#include "common/alloc.h"

struct control {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))];
};

_Static_assert(sizeof(struct control) == CMSG_LEN(DESCRIPTORS_MAX * sizeof(int)),
               "padding would let the kernel deliver more descriptors than fit");

ssize_t descriptors_send(int socket, char byte, const struct descriptors *descriptors)
{
    const size_t size = descriptors->count * sizeof(int);
    struct control control = {0};
    const struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                                   .msg_iovlen = 1,
                                   .msg_control = control.bytes,
                                   .msg_controllen = CMSG_SPACE(size)};
    struct cmsghdr *header = message.msg_control;

    header->cmsg_len = CMSG_LEN(size);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), descriptors->fds, size);
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t descriptors_receive(int socket, void *data, size_t size, int flags,
                            struct descriptors *descriptors)
{
    struct control control;
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control};
    const ssize_t length = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = length > 0 ? CMSG_FIRSTHDR(&message) : NULL;

    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        descriptors_close(descriptors);
        descriptors->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(descriptors->fds, CMSG_DATA(header), descriptors->count * sizeof(int));
    }
    return length;
}

void descriptors_close(struct descriptors *descriptors)
{
    while (descriptors->count > 0)
        close_pointee(&descriptors->fds[--descriptors->count]);
}
