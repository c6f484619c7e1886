#include "client/attach/session.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/io/interrupt.h"
#include "client/io/raw_mode.h"
#include "client/io/terminal.h"
#include "common/terminal_modes.h"
#include "common/terminal_packet.h"
#include "common/units.h"

/* Keys are read ahead of a job that takes none, so that a Ctrl-] behind them is seen. */
#define TYPED_MOST (1 << 20)
#define GOES_ON (-1)

enum { POLL_SOCKET, POLL_KEYS, POLL_INTERRUPT, POLL_COUNT };

static struct terminal_modes modes;
static bool mid_line;

/* A terminal that takes no output must not keep us from ending. */
static void undo_modes(void)
{
    char text[TERMINAL_MODES_BYTES + 2];
    size_t length = terminal_modes_text(&modes, true, text);
    if (mid_line && !terminal_modes_on_other_screen(&modes))
        length = (size_t)(stpcpy(text + length, "\n") - text);
    if (length && poll(&(struct pollfd){STDOUT_FILENO, .events = POLLOUT}, 1, 100) > 0)
        (void)!write(STDOUT_FILENO, text, length);
    mid_line = false;
}

static void set_modes(void)
{
    char text[TERMINAL_MODES_BYTES];
    (void)!write(STDOUT_FILENO, text, terminal_modes_text(&modes, false, text));
}

static bool send_packet(const struct session *session, struct terminal_packet header, size_t length)
{
    return terminal_packet_send(session->socket, header, session->typed.data, length) ||
           errno != EAGAIN;
}

/* False if something is left for when the socket has room. */
static bool send_news(struct session *session)
{
    struct winsize size = {0};
    if (ioctl(session->keys, TIOCGWINSZ, &size) < 0)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    if (size.ws_row != session->rows || size.ws_col != session->columns) {
        if (!send_packet(session,
                         (struct terminal_packet){TERMINAL_SIZE, size.ws_row, size.ws_col, 0}, 0))
            return false;
        session->rows = size.ws_row;
        session->columns = size.ws_col;
    }
    if (!session->is_watching)
        session->is_watching = send_packet(
            session, (struct terminal_packet){TERMINAL_WATCH, .offset = session->shown}, 0);
    for (size_t length; (length = MIN(session->typed.length, TERMINAL_KEYS_BYTES));) {
        if (!send_packet(session, (struct terminal_packet){.kind = TERMINAL_KEYS}, length))
            return false;
        buffer_consume(&session->typed, length);
    }
    return session->is_watching;
}

/* Ctrl-], also as a terminal sends it once a program has asked for one of the newer keyboards. */
static size_t length_before_detach(const char *keys, size_t length)
{
    static const char *const forms[] = {"\035", "\033[27;5;93~", "\033[93;5u"};
    size_t before = length;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *found = memmem(keys, length, forms[i], strlen(forms[i]));
        before = found ? MIN(before, (size_t)(found - keys)) : before;
    }
    return before;
}

/* With /dev/null for keys, the job's prompts wait for someone to attach. */
static bool is_device(int fd)
{
    struct stat status;
    return fstat(fd, &status) < 0 || S_ISCHR(status.st_mode);
}

static int read_keys(struct session *session, bool from_terminal)
{
    char keys[TERMINAL_KEYS_BYTES];
    const ssize_t got = read(session->keys, keys, sizeof keys);
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return GOES_ON;
    if (got <= 0) {
        if (session->ends_input && !is_device(session->keys))
            buffer_append(&session->typed, "\004\004", session->typed_half_a_line ? 2 : 1);
        session->keys = -1;
        return from_terminal ? SESSION_DETACHED : GOES_ON;
    }
    const size_t length = from_terminal ? length_before_detach(keys, (size_t)got) : (size_t)got;
    buffer_append(&session->typed, keys, length);
    session->typed_half_a_line = keys[got - 1] != '\n';
    return length < (size_t)got ? SESSION_DETACHED : GOES_ON;
}

static int show(struct session *session, const char *data, size_t length)
{
    terminal_modes_feed(&modes, data, length);
    mid_line = length ? data[length - 1] != '\n' : mid_line;
    if (log_writer_write(session->writer, STREAM_STDOUT, data, length))
        return GOES_ON;
    if (interrupt_is_pending())
        return SESSION_SIGNALLED;
    return session->writer->failure == EIO ? SESSION_DETACHED : SESSION_NO_READER;
}

static int show_recent(struct session *session, int64_t end, const char *data, size_t length)
{
    AUTO_BUFFER struct buffer text = {0};
    if (session->shown >= end)
        return GOES_ON;
    if (session->shown >= 0 && session->is_lossless)
        return SESSION_BEHIND;
    session->has_skipped |= session->shown >= 0;
    session->shown = end;
    terminal_drop_queries(&text, data, length);
    return show(session, buffer_text(&text), text.length);
}

/* After SESSION_BEHIND, the log may have taken us past some of what comes. */
static int read_output(struct session *session)
{
    static char data[TERMINAL_OUTPUT_BYTES];
    struct terminal_packet header;
    const ssize_t length = terminal_packet_receive(session->socket, &header, data, sizeof data);
    if (length < 0)
        return SESSION_BROKEN;
    if (header.kind == TERMINAL_RECENT)
        return show_recent(session, header.offset, data, (size_t)length);
    if (header.kind == TERMINAL_OUTPUT && header.offset > session->shown) {
        const ssize_t fresh = MIN(header.offset - session->shown, length);
        session->has_skipped |= header.offset - session->shown > length;
        session->shown = header.offset;
        return show(session, data + length - fresh, (size_t)fresh);
    }
    return header.kind == TERMINAL_END ? SESSION_ENDED : GOES_ON;
}

static int step(struct session *session, bool from_terminal)
{
    struct pollfd fds[POLL_COUNT] = {
        [POLL_SOCKET] = {session->socket, .events = send_news(session) ? POLLIN : POLLIN | POLLOUT},
        [POLL_KEYS] = {session->typed.length < TYPED_MOST ? session->keys : -1, .events = POLLIN},
        [POLL_INTERRUPT] = {interrupt_fd(), .events = POLLIN},
    };
    if (raw_mode_poll(fds, POLL_COUNT, UNBOUNDED) <= 0)
        return GOES_ON;
    if (fds[POLL_INTERRUPT].revents)
        return SESSION_SIGNALLED;
    const int end = fds[POLL_KEYS].revents ? read_keys(session, from_terminal) : GOES_ON;
    return end == GOES_ON && (fds[POLL_SOCKET].revents & ~POLLOUT) ? read_output(session) : end;
}

enum session_end session_run(struct session *session)
{
    const bool from_terminal = isatty(session->keys), draws = isatty(STDOUT_FILENO);
    int end = GOES_ON;
    modes = (struct terminal_modes){0};
    raw_mode_begin((struct raw_mode){session->keys, true, draws ? set_modes : NULL,
                                     draws ? undo_modes : NULL});
    while (end == GOES_ON)
        end = step(session, from_terminal);
    send_news(session);
    mid_line &= end == SESSION_DETACHED;
    raw_mode_end();
    return (enum session_end)end;
}
