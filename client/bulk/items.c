#include "client/bulk/items.h"

#include <errno.h>
#include <unistd.h>

#include "client/io/input.h"
#include "client/io/report.h"
#include "common/limits.h"

enum { READY_BYTES = 1 << 20 };

static bool check_item(const struct items *items, const char *text, size_t length,
                       struct error *error)
{
    long long number = items->lines + 1;
    if (!items->exact && number == 1 && input_is_utf16(text, length))
        return error_set(error, ERROR_INVALID, "the input " INPUT_UTF16_ADVICE);
    if (!items->exact && memchr(text, '\0', length))
        return error_set(error, ERROR_INVALID,
                         "line %lld holds a NUL byte; for items that end in NUL, as from "
                         "'find -print0', use -0",
                         number);
    if (length > LIMIT_ITEM_BYTES)
        return error_set(error, ERROR_TOO_LARGE,
                         "%s %lld is past the limit of %d bytes for an argument%s",
                         items->exact ? "item" : "line", number, LIMIT_ITEM_BYTES,
                         items->exact ? "; -0 needs a NUL after each item" : "");
    return true;
}

static bool take_item(struct items *items, const char *text, size_t length)
{
    if (!check_item(items, text, length, &items->fault))
        return false;
    items->lines++;
    if (!items->exact) {
        size_t mark = input_bom_length(text, length);
        text += mark;
        length -= mark;
        while (length > 0 && text[length - 1] == '\r')
            length--;
        if (strspn(text, " \t") >= length)
            return true;
        if (memchr(text, '\r', length))
            return error_set(&items->fault, ERROR_INVALID,
                             "line %lld holds a carriage return; if those end the lines, convert "
                             "them with tr, and if it is part of the item, use -0",
                             items->lines);
    }
    buffer_append(&items->ready, text, length);
    buffer_append(&items->ready, "", 1);
    items->count++;
    return true;
}

static bool split(struct items *items)
{
    const char *at = buffer_text(&items->raw), *end = at + items->raw.length;
    for (const char *stop; (stop = memchr(at, items->exact ? '\0' : '\n', (size_t)(end - at)));
         at = stop + 1)
        if (!take_item(items, at, (size_t)(stop - at)))
            return false;
    buffer_consume(&items->raw, items->raw.length - (size_t)(end - at));
    if (items->ended && items->exact && items->lines == 0 && strchr(buffer_text(&items->raw), '\n'))
        report_hint("the input has no NUL, so -0 makes one item of all its lines");
    if (items->ended && items->raw.length > 0)
        return take_item(items, items->raw.data, items->raw.length);
    return check_item(items, buffer_text(&items->raw), items->raw.length, &items->fault);
}

void items_read(struct items *items)
{
    buffer_consume(&items->ready, items->head);
    items->head = 0;
    ssize_t length = input_read(STDIN_FILENO, &items->raw);
    if (length < 0 && errno == EINTR)
        return;
    if (length < 0) {
        error_set(&items->fault, ERROR_INVALID, "cannot read stdin: %s", strerror(errno));
        items->unreadable = true;
    }
    items->ended = length <= 0;
    items->faulty = items->unreadable || !split(items);
    items->ended |= items->faulty;
}

bool items_are_wanted(const struct items *items)
{
    return !items->ended && items->count < (size_t)2 * LIMIT_BULK_JOBS &&
           items->ready.length - items->head < READY_BYTES;
}

const char *items_first(const struct items *items)
{
    return buffer_text(&items->ready) + items->head;
}

void items_drop(struct items *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        items->head += strlen(items_first(items)) + 1;
    items->count -= count;
}

void items_free(struct items *items)
{
    buffer_free(&items->raw);
    buffer_free(&items->ready);
}
