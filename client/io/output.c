#include "client/io/output.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "client/io/interrupt.h"
#include "client/io/report.h"
#include "client/io/terminal.h"
#include "common/text.h"

bool output_is_terminal(void)
{
    static int terminal = -1;
    if (terminal < 0)
        terminal = isatty(STDOUT_FILENO);
    return terminal;
}

bool output_has_colour(void)
{
    return output_is_terminal() && terminal_has_colour(STDOUT_FILENO);
}

static void append_json(struct buffer *out, const json_t *value, size_t layout)
{
    AUTO_FREE char *text = json_dumps(value, layout | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (!text)
        report_die(EX_SOFTWARE, "cannot make JSON of the result");
    text_escape_json(out, text, strlen(text));
}

void output_append_json(struct buffer *out, const json_t *value)
{
    append_json(out, value, JSON_COMPACT);
}

void output_json(const json_t *value)
{
    AUTO_BUFFER struct buffer text = {0};
    append_json(&text, value, output_is_terminal() ? JSON_INDENT(2) : JSON_COMPACT);
    puts(text.data);
}

void output_json_element(size_t index, const json_t *value)
{
    AUTO_BUFFER struct buffer text = {0};
    output_append_json(&text, value);
    printf("%s\n%s", index ? "," : "[", text.data);
}

void output_json_end(size_t count)
{
    puts(count ? "\n]" : "[]");
}

void output_flush(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        report_die(EX_IOERR, "cannot write to stdout: %s", strerror(errno));
}

int output_write(int fd, const char *data, size_t length)
{
    while (length > 0) {
        ssize_t written = write(fd, data, length);
        if (written >= 0) {
            data += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            /* Another program made the descriptor that we share non-blocking. */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
        if (length > 0 && interrupt_is_pending())
            return -EINTR;
    }
    return 0;
}
