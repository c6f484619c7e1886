#include "client/io/terminal.h"

#include <locale.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

bool terminal_can_draw(int fd)
{
    const char *term = getenv("TERM");
    return isatty(fd) && !(term && strcmp(term, "dumb") == 0);
}

bool terminal_has_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && terminal_can_draw(fd);
}

struct winsize terminal_size(int fd, unsigned short default_columns)
{
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    size.ws_row = size.ws_row ? size.ws_row : 24;
    size.ws_col = size.ws_col ? size.ws_col : default_columns;
    return size;
}

/* What follows an escape sequence of ECMA-48. `at` is just past its ESC. */
static const char *skip_escape(const char *at, const char *end)
{
    if (at < end && *at && strchr("]PX^_", *at)) { /* a string, up to BEL or the next escape */
        while (at < end && *at != '\a' && *at != '\033')
            at++;
        return at + (at < end && *at == '\a');
    }
    const bool has_parameters = at < end && *at == '[';
    for (at += has_parameters; at < end && *at >= ' ' && *at <= (has_parameters ? '?' : '/');)
        at++;
    return at + (at < end && *at >= '0' && *at <= '~');
}

void terminal_plain_line(struct buffer *out, const char *line, size_t length)
{
    const size_t start = out->length;
    bool returned = false;
    for (const char *at = line, *end = line + length; at < end;) {
        const char byte = *at++;
        if (byte == '\033') {
            at = skip_escape(at, end);
        } else if (byte == '\r') {
            returned = true;
        } else {
            const char *shown = byte == '\t' ? "    " : byte ? NULL : "\\x00";
            out->length = returned ? start : out->length;
            returned = false;
            buffer_append(out, shown ? shown : &byte, shown ? strlen(shown) : 1);
        }
    }
}

/* `at` is just past its ESC. */
static bool is_query(const char *at, const char *end)
{
    const size_t length = (size_t)(end - at);
    if (length > 0 && *at == ']')
        return memmem(at, length, ";?", 2) || (length > 3 && memcmp(at, "]52;", 4) == 0);
    if (length < 2 || *at != '[')
        return length > 0 && (*at == 'P' || *at == '_' || *at == 'Z');
    const char final = end[-1];
    return final == 'c' || final == 'n' || final == 't' || (final == 'p' && end[-2] == '$') ||
           (final == 'q' && at[1] == '>') || ((final == 'u' || final == 'm') && at[1] == '?');
}

void terminal_drop_queries(struct buffer *out, const char *data, size_t length)
{
    for (const char *at = data, *end = data + length, *next; at < end; at = next) {
        next = *at == '\033' ? skip_escape(at + 1, end) : at + 1;
        if (*at != '\033' || !is_query(at + 1, next))
            buffer_append(out, at, (size_t)(next - at));
    }
}

void terminal_use_utf8(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
}

size_t terminal_fit(struct buffer *text, size_t cells)
{
    size_t width = 0, kept_bytes = 0, kept_width = 0;
    for (size_t i = 0; i < text->length && width <= cells;) {
        if (width < cells) {
            kept_bytes = i;
            kept_width = width;
        }
        wchar_t character = 0;
        const int length = mbtowc(&character, text->data + i, text->length - i);
        width += length > 0 && wcwidth(character) >= 0 ? (size_t)wcwidth(character) : 1;
        i += length > 0 ? (size_t)length : 1;
    }
    if (width <= cells)
        return width;
    text->length = kept_bytes;
    buffer_printf(text, "…");
    return kept_width + 1;
}

const char *terminal_bar(int64_t value, int64_t most)
{
    static const char *const glyphs[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    return glyphs[value > 0 ? (value * 8 + most - 1) / most : 0];
}
