#include "client/map/lines.h"

#include <errno.h>
#include <stdio.h>

#include "client/io/input.h"
#include "client/io/report.h"
#include "common/limits.h"
#include "common/text.h"

bool input_fault_set(struct input_fault *fault, int code, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(fault->error.message, sizeof fault->error.message, format, values);
    va_end(values);
    fault->code = code;
    return false;
}

static bool check_line(struct lines *lines, const char *text, size_t length)
{
    const long long number = lines->count + 1;
    if (!lines->exact && number == 1 && input_is_utf16(text, length))
        return input_fault_set(&lines->fault, EX_USAGE, "the input " INPUT_UTF16_ADVICE);
    if (!lines->exact && number == 1 && length > 4 && memcmp(text, "PK\3\4", 4) == 0)
        return input_fault_set(&lines->fault, EX_USAGE,
                               "the input is a workbook or a zip file; save it as CSV or text");
    if (!lines->exact && memchr(text, '\0', length))
        return input_fault_set(&lines->fault, EX_USAGE,
                               "line %lld holds a NUL byte; for items that end in NUL, as from "
                               "'find -print0', use -0",
                               number);
    if (length > LIMIT_ITEM_BYTES)
        return input_fault_set(&lines->fault, EX_USAGE,
                               "%s %lld is past the limit of %d bytes for an argument%s",
                               lines->exact ? "item" : "line", number, LIMIT_ITEM_BYTES,
                               lines->exact ? "; -0 needs a NUL after each item" : "");
    return true;
}

/* The byte after the text is overwritten. */
static bool take_line(struct lines *lines, char *text, size_t length)
{
    if (!check_line(lines, text, length))
        return false;
    lines->count++;
    if (!lines->exact) {
        size_t mark = text_bom_length(text, length);
        text += mark;
        length -= mark;
        while (length > 0 && text[length - 1] == '\r')
            length--;
        if (!lines->keeps_blanks && strspn(text, " \t") >= length)
            return true;
        if (memchr(text, '\r', length))
            return input_fault_set(
                &lines->fault, EX_USAGE,
                "line %lld holds a carriage return; if those end the lines, convert "
                "them with tr, and if it is part of the item, use -0",
                lines->count);
    }
    text[length] = '\0';
    rows_add(&lines->ready, lines->count, text, length + 1);
    return true;
}

static bool split(struct lines *lines)
{
    char *at = lines->raw.data, *end = at + lines->raw.length;
    for (char *stop; (stop = memchr(at, lines->exact ? '\0' : '\n', (size_t)(end - at)));
         at = stop + 1)
        if (!take_line(lines, at, (size_t)(stop - at)))
            return false;
    buffer_consume(&lines->raw, lines->raw.length - (size_t)(end - at));
    if (lines->ended && lines->exact && lines->count == 0 && strchr(buffer_text(&lines->raw), '\n'))
        report_hint("the input has no NUL, so -0 makes one item of all its lines");
    if (lines->ended && lines->raw.length > 0)
        return take_line(lines, lines->raw.data, lines->raw.length);
    return check_line(lines, buffer_text(&lines->raw), lines->raw.length);
}

void lines_read(struct lines *lines)
{
    const ssize_t length = input_read(lines->fd, &lines->raw);
    if (length < 0 && errno == EINTR)
        return;
    if (length < 0)
        input_fault_set(&lines->fault, EX_IOERR, "cannot read %s: %s", lines->fd ? "it" : "stdin",
                        strerror(errno));
    lines->ended = length <= 0;
    lines->ended |= length < 0 || !split(lines);
}

void lines_free(struct lines *lines)
{
    buffer_free(&lines->raw);
    rows_free(&lines->ready);
}
