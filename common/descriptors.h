/* Passing descriptors over a Unix socket. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum { DESCRIPTORS_MAX = 2 };

/* Zeroed is empty. */
struct descriptors {
    size_t count;
    int fds[DESCRIPTORS_MAX];
};

#define AUTO_DESCRIPTORS __attribute__((cleanup(descriptors_close)))

/* As send() of one byte, which carries them. There must be at least one. */
ssize_t descriptors_send(int socket, char byte, const struct descriptors *descriptors);
/* As recv(). Those that come with the bytes replace `descriptors`; they came with the last byte. */
ssize_t descriptors_receive(int socket, void *data, size_t size, int flags,
                            struct descriptors *descriptors);
/* Leaves it empty. Keeps errno. */
void descriptors_close(struct descriptors *descriptors);
