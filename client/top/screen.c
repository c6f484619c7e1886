#include "client/top/screen.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/io/output.h"
#include "client/io/raw_mode.h"
#include "client/io/terminal.h"
#include "common/clock.h"
#include "common/text.h"

/* The other screen, no cursor, and no wrapping, in case the terminal measures text differently. */
static const char entering[] = "\033[?1049h\033[?25l\033[?7l";
static const char leaving[] = "\033[0m\033[?7h\033[?25h\033[?1049l";

enum { SEQUENCE_MS = 25 };

static void on_entered(void)
{
    (void)!write(STDOUT_FILENO, entering, sizeof entering - 1);
}

static void on_left(void)
{
    (void)!write(STDOUT_FILENO, leaving, sizeof leaving - 1);
}

void screen_open(void)
{
    terminal_use_utf8();
    raw_mode_begin((struct raw_mode){STDIN_FILENO, .entered = on_entered, .left = on_left});
}

static int read_byte(int64_t ms)
{
    if (raw_mode_poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, ms) <= 0)
        return KEY_NONE;
    unsigned char byte;
    return read(STDIN_FILENO, &byte, 1) == 1 ? byte : KEY_END_OF_INPUT;
}

int screen_read_key(int64_t until)
{
    const int64_t left = until - clock_monotonic_ms();
    int byte = read_byte(left > 0 ? left : 0);
    if (byte != KEY_ESCAPE)
        return byte;
    byte = read_byte(SEQUENCE_MS);
    if (byte != '[' && byte != 'O')
        return KEY_ESCAPE;
    const int first = byte = read_byte(SEQUENCE_MS);
    while (byte >= ' ' && byte < '@')
        byte = read_byte(SEQUENCE_MS);
    if (byte == '~')
        return first == '5' ? KEY_PAGE_UP : first == '6' ? KEY_PAGE_DOWN : KEY_NONE;
    return byte == 'A' ? KEY_UP : byte == 'B' ? KEY_DOWN : KEY_NONE;
}

void screen_begin(struct screen *screen)
{
    const struct winsize size = terminal_size(STDOUT_FILENO, 80);
    *screen = (struct screen){.rows = size.ws_row, .columns = size.ws_col};
    buffer_printf(&screen->frame, "\033[H");
}

void screen_put(struct screen *screen, const char *colour, int width, const char *format, ...)
{
    const int left = screen->columns - screen->column;
    if (screen->row >= screen->rows || left <= 0)
        return;
    AUTO_BUFFER struct buffer text = {0}, safe = {0};
    va_list values;
    va_start(values, format);
    buffer_vprintf(&text, format, values);
    va_end(values);
    text_escape(&safe, buffer_text(&text), text.length);

    const int room = width && abs(width) < left ? abs(width) : left;
    const int cells = (int)terminal_fit(&safe, (size_t)room);
    const int padding = width ? room - cells : 0;
    const char *style = screen->inverse ? "\033[7m" : colour && output_has_colour() ? colour : "";
    buffer_printf(&screen->frame, "%s%*s%s%*s%s", style, width < 0 ? padding : 0, "",
                  buffer_text(&safe), width > 0 ? padding : 0, "", *style ? COLOUR_RESET : "");
    screen->column += cells + padding;
}

void screen_end_line(struct screen *screen)
{
    if (screen->inverse)
        screen_put(screen, NULL, screen->columns, " ");
    if (screen->row < screen->rows && screen->column < screen->columns)
        buffer_printf(&screen->frame, "\033[K");
    if (++screen->row < screen->rows)
        buffer_printf(&screen->frame, "\033[%dH", screen->row + 1);
    screen->column = 0;
    screen->inverse = false;
}

void screen_skip_to(struct screen *screen, int row)
{
    if (screen->row > row) {
        screen->row = row;
        buffer_printf(&screen->frame, "\033[%dH", row + 1);
    }
    while (screen->row < row)
        screen_end_line(screen);
}

void screen_show(struct screen *screen)
{
    screen_skip_to(screen, screen->rows);
    output_write(STDOUT_FILENO, screen->frame.data, screen->frame.length);
    buffer_free(&screen->frame);
}
