#include "daemon/worker/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "common/limits.h"
#include "common/process.h"
#include "common/terminal_modes.h"
#include "common/terminal_packet.h"
#include "common/tree.h"
#include "daemon/worker/record.h"

#define BACKLOG 128
#define READ_BYTES 4096
#define READS_AT_ONCE 16
/* More than a terminal holds, but a bound on what a process that is left behind adds. */
#define READS_AT_END 256
/* Of keys that the job has yet to take: past the first, a client that has typed is not read until
 * it leaves, and past the second no client is let in. */
#define KEYS_READ_AHEAD (64 << 10)
#define KEYS_MOST (1 << 20)

enum { POLL_MASTER, POLL_LISTENER, POLL_CLIENTS };

_Static_assert(2 + POLL_CLIENTS + LIMIT_ATTACHED <= TREE_WATCH_MAX, "the tree can watch them all");

struct client {
    int socket;
    bool watching, is_gone; /* the second: it can be sent no more */
    bool has_typed, has_typed_stop;
    int64_t offset; /* of the next byte to send it */
    uint16_t rows, columns;
};

struct terminal {
    int master, slave; /* we hold the slave too, so that the master outlasts the job's copies */
    int listener;
    struct sockaddr_un address;
    struct buffer latest; /* the end of the output: at least LIMIT_TERMINAL_LAG_BYTES of it */
    int64_t written;      /* all of it */
    struct terminal_modes modes;
    struct buffer keys; /* that the terminal has yet to take */
    size_t count;
    struct client clients[LIMIT_ATTACHED]; /* the earliest first, so that lines keep their order */
};

static void set_size(const struct terminal *terminal, uint16_t rows, uint16_t columns)
{
    ioctl(terminal->master, TIOCSWINSZ, &(struct winsize){.ws_row = rows, .ws_col = columns});
}

static bool open_pair(struct terminal *terminal)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    struct termios modes;

    terminal->master = posix_openpt(flags | O_NONBLOCK);
    if (terminal->master < 0 || unlockpt(terminal->master) < 0)
        return false;
    terminal->slave = ioctl(terminal->master, TIOCGPTPEER, flags);
    if (terminal->slave < 0 || fchmod(terminal->slave, 0600) < 0 ||
        tcgetattr(terminal->slave, &modes) < 0)
        return false;
    modes.c_iflag |= IUTF8;
    return tcsetattr(terminal->slave, TCSANOW, &modes) == 0;
}

static bool listen_for_clients(struct terminal *terminal)
{
    unlink(terminal->address.sun_path);
    terminal->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return terminal->listener >= 0 &&
           bind(terminal->listener, (const struct sockaddr *)&terminal->address,
                sizeof terminal->address) == 0 &&
           listen(terminal->listener, BACKLOG) == 0;
}

struct terminal *terminal_open(const struct request *run)
{
    struct terminal *terminal = xcalloc(1, sizeof *terminal);

    terminal->master = terminal->slave = terminal->listener = -1;
    terminal->address = record_terminal_address(run->header.job, run->header.attempt);
    if (open_pair(terminal) && listen_for_clients(terminal)) {
        set_size(terminal, run->terminal.rows, run->terminal.columns);
        return terminal;
    }
    const int cause = errno;
    terminal_close(terminal);
    errno = cause;
    return NULL;
}

int terminal_slave(const struct terminal *terminal)
{
    return terminal->slave;
}

static bool is_owed_output(const struct terminal *terminal, const struct client *client)
{
    return client->watching && !client->is_gone && client->offset < terminal->written;
}

static bool may_read(const struct terminal *terminal, const struct client *client)
{
    return !client->has_typed || terminal->keys.length < KEYS_READ_AHEAD;
}

size_t terminal_watch(const struct terminal *terminal, struct pollfd *fds)
{
    const bool has_room = terminal->count < LIMIT_ATTACHED && terminal->keys.length < KEYS_MOST;

    fds[POLL_MASTER] = (struct pollfd){terminal->master,
                                       .events = terminal->keys.length ? POLLIN | POLLOUT : POLLIN};
    fds[POLL_LISTENER] = (struct pollfd){has_room ? terminal->listener : -1, .events = POLLIN};
    for (size_t i = 0; i < terminal->count; i++) {
        const struct client *client = &terminal->clients[i];
        const int events = (may_read(terminal, client) ? POLLIN : 0) |
                           (is_owed_output(terminal, client) ? POLLOUT : 0);

        fds[POLL_CLIENTS + i] = (struct pollfd){client->socket, .events = (short)events};
    }
    return POLL_CLIENTS + terminal->count;
}

static void read_output(struct terminal *terminal, struct tree *tree, int most)
{
    struct buffer *latest = &terminal->latest;

    for (int reads = 0; reads < most && terminal->master >= 0; reads++) {
        char *data = buffer_reserve(latest, READ_BYTES);
        const ssize_t got = read(terminal->master, data, READ_BYTES);

        if (got == 0 || (got < 0 && errno != EAGAIN))
            close_pointee(&terminal->master);
        if (got <= 0)
            break;
        terminal_modes_feed(&terminal->modes, data, (size_t)got);
        tree_feed(tree, data, (size_t)got);
        buffer_commit(latest, (size_t)got);
        terminal->written += got;
    }
    if (latest->length > 2L * LIMIT_TERMINAL_LAG_BYTES)
        buffer_consume(latest, latest->length - LIMIT_TERMINAL_LAG_BYTES);
}

static const char *last_bytes(const struct terminal *terminal, size_t count)
{
    return buffer_text(&terminal->latest) + terminal->latest.length - count;
}

/* It begins with the modes, and at a line if it can. A full-screen program then draws afresh. */
static bool send_recent(const struct terminal *terminal, struct client *client)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t length = MIN(terminal->latest.length, TERMINAL_OUTPUT_BYTES - TERMINAL_MODES_BYTES);
    const char *start = last_bytes(terminal, length);
    const char *newline = memchr(start, '\n', length / 2);

    if (length < terminal->latest.length) {
        buffer_commit(&text, terminal_modes_text(&terminal->modes, false,
                                                 buffer_reserve(&text, TERMINAL_MODES_BYTES)));
        length -= newline ? (size_t)(newline + 1 - start) : 0;
    }
    buffer_append(&text, last_bytes(terminal, length), length);
    if (!terminal_packet_send(
            client->socket, (struct terminal_packet){TERMINAL_RECENT, .offset = terminal->written},
            text.data, text.length))
        return false;
    client->offset = terminal->written;
    process_signal_group(tcgetpgrp(terminal->master), SIGWINCH);
    return true;
}

static bool send_next(const struct terminal *terminal, struct client *client)
{
    if (client->offset < 0 || terminal->written - client->offset > LIMIT_TERMINAL_LAG_BYTES)
        return send_recent(terminal, client);
    const size_t owed = (size_t)(terminal->written - client->offset);
    const size_t length = MIN(owed, TERMINAL_OUTPUT_BYTES);
    const int64_t end = client->offset + (int64_t)length;

    if (!terminal_packet_send(client->socket,
                              (struct terminal_packet){TERMINAL_OUTPUT, .offset = end},
                              last_bytes(terminal, owed), length))
        return false;
    client->offset = end;
    return true;
}

static void send_output(const struct terminal *terminal, struct client *client)
{
    while (is_owed_output(terminal, client)) {
        if (!send_next(terminal, client)) {
            client->is_gone = errno != EAGAIN;
            return;
        }
    }
}

static void write_keys(struct terminal *terminal)
{
    struct buffer *keys = &terminal->keys;
    const ssize_t taken = keys->length ? write(terminal->master, keys->data, keys->length) : 0;

    if (taken > 0)
        buffer_consume(keys, (size_t)taken);
    else if (taken < 0 && errno != EAGAIN)
        buffer_clear(keys);
}

/* A Ctrl-S that it typed must not hold the job up once it has gone. The kernel may not have come to
 * that key yet, so a Ctrl-Q follows it too. */
static void restart_output(struct terminal *terminal)
{
    struct termios modes;

    tcflow(terminal->slave, TCOOFF);
    tcflow(terminal->slave, TCOON);
    if (tcgetattr(terminal->slave, &modes) == 0 && (modes.c_iflag & IXON))
        buffer_append(&terminal->keys, (const char *)&modes.c_cc[VSTART], 1);
}

/* The terminal takes the size of the latest client that is left. */
static void drop_client(struct terminal *terminal, struct client *client)
{
    const struct client *latest = NULL;

    close_pointee(&client->socket);
    if (client->watching && client->has_typed_stop)
        restart_output(terminal);
    for (size_t i = 0; client->rows && i < terminal->count; i++)
        if (terminal->clients[i].socket >= 0 && terminal->clients[i].rows)
            latest = &terminal->clients[i];
    if (latest)
        set_size(terminal, latest->rows, latest->columns);
}

static void read_packet(struct terminal *terminal, struct client *client)
{
    struct terminal_packet header;
    char data[TERMINAL_KEYS_BYTES];
    const ssize_t length = terminal_packet_receive(client->socket, &header, data, sizeof data);

    if (length < 0) {
        drop_client(terminal, client);
    } else if (header.kind == TERMINAL_KEYS) {
        client->has_typed = true;
        client->has_typed_stop |= memchr(data, CSTOP, (size_t)length) != NULL;
        buffer_append(&terminal->keys, data, (size_t)length);
        write_keys(terminal);
    } else if (header.kind == TERMINAL_SIZE && header.rows && header.columns) {
        client->rows = header.rows;
        client->columns = header.columns;
        set_size(terminal, header.rows, header.columns);
    } else if (header.kind == TERMINAL_WATCH) {
        client->watching = true;
        client->offset = MIN(header.offset, terminal->written);
    }
}

static void accept_client(struct terminal *terminal)
{
    const int socket = accept4(terminal->listener, NULL, NULL, SOCK_CLOEXEC);

    if (socket >= 0)
        terminal->clients[terminal->count++] = (struct client){.socket = socket};
    else if (errno != EAGAIN && errno != ECONNABORTED)
        close_pointee(&terminal->listener); /* rather than spin */
}

void terminal_serve(struct terminal *terminal, struct tree *tree, const struct pollfd *fds)
{
    size_t kept = 0;

    if (fds[POLL_MASTER].revents) {
        read_output(terminal, tree, READS_AT_ONCE);
        write_keys(terminal);
    }
    for (size_t i = 0; i < terminal->count; i++)
        if (fds[POLL_CLIENTS + i].revents & ~POLLOUT)
            read_packet(terminal, &terminal->clients[i]);
    for (size_t i = 0; i < terminal->count; i++) {
        if (terminal->clients[i].socket < 0)
            continue;
        send_output(terminal, &terminal->clients[i]);
        terminal->clients[kept++] = terminal->clients[i];
    }
    terminal->count = kept;
    if (fds[POLL_LISTENER].revents)
        accept_client(terminal);
}

void terminal_drain(struct terminal *terminal, struct tree *tree)
{
    read_output(terminal, tree, READS_AT_END);
}

/* A client that gets no TERMINAL_END finds the rest in the log. */
void terminal_close(struct terminal *terminal)
{
    unlink(terminal->address.sun_path);
    close_pointee(&terminal->listener);
    for (struct client *client = terminal->clients; terminal->count-- > 0; client++) {
        send_output(terminal, client);
        if (client->watching && client->offset == terminal->written)
            terminal_packet_send(client->socket, (struct terminal_packet){.kind = TERMINAL_END},
                                 NULL, 0);
        close(client->socket);
    }
    close_pointee(&terminal->slave);
    close_pointee(&terminal->master);
    buffer_free(&terminal->latest);
    buffer_free(&terminal->keys);
    free(terminal);
}
