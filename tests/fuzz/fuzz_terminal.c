/* The input is read as the output of a job with a terminal, and as a packet of one of its clients.
 */
#include <unistd.h>

#include "client/io/terminal.h"
#include "common/terminal_modes.h"
#include "common/terminal_packet.h"
#include "tests/fuzz/fuzz.h"

static void check_modes(const char *data, size_t size)
{
    struct terminal_modes modes = {0};
    char text[TERMINAL_MODES_BYTES];

    terminal_modes_feed(&modes, data, size);
    terminal_modes_text(&modes, false, text);
    terminal_modes_feed(&modes, text, terminal_modes_text(&modes, true, text));
    assert(modes.changed == 0);
}

static void check_packet(const char *data, size_t size)
{
    int ends[2];
    struct terminal_packet header;
    char bytes[64];

    assert(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    assert(send(ends[0], data, size, MSG_DONTWAIT) == (ssize_t)size);
    const ssize_t length = terminal_packet_receive(ends[1], &header, bytes, sizeof bytes);
    assert(length <= (ssize_t)sizeof bytes && (size >= sizeof header || header.kind == 0));
    close(ends[0]);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer shown = {0};

    check_modes((const char *)data, size);
    check_packet((const char *)data, size);
    terminal_drop_queries(&shown, (const char *)data, size);
    assert(shown.length == size || memchr(data, '\033', size));
    return 0;
}
