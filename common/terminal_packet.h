/* What a client and the worker of a job with a terminal say to each other, over a SOCK_SEQPACKET
 * socket. A packet is this header, and then its bytes. docs/protocol.md describes each kind.
 *
 * The two may be of different releases, so the header is frozen, and unknown kinds are skipped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define TERMINAL_KEYS_BYTES 4096
#define TERMINAL_OUTPUT_BYTES (64 << 10)
/* As the offset of a TERMINAL_WATCH. */
#define TERMINAL_FROM_RECENT (-1)
/* A format that takes the job's id twice. */
#define SENTENCE_NO_TERMINAL                                                                       \
    "job %lld has no terminal, which takes --tty; `poolctl logs -f %lld` follows its output"

enum terminal_packet_kind {
    /* From a client: */
    TERMINAL_KEYS = 1,
    TERMINAL_SIZE,
    TERMINAL_WATCH,
    /* From the worker: */
    TERMINAL_OUTPUT,
    TERMINAL_RECENT,
    TERMINAL_END,
};

struct terminal_packet {
    uint32_t kind;
    uint16_t rows, columns;
    int64_t offset;
};

/* Neither blocks. This is false, with errno set, if it was not sent. */
bool terminal_packet_send(int socket, struct terminal_packet header, const char *data,
                          size_t length);
/* Returns the number of its bytes, of which any past `size` are dropped; or -1 at the end of the
 * connection. With nothing to read, or with less than a header, the kind is 0. */
ssize_t terminal_packet_receive(int socket, struct terminal_packet *header, char *data,
                                size_t size);
