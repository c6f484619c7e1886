#include "client/map/name_check.h"

#include <ctype.h>

#include "client/io/report.h"
#include "common/text.h"

/* The name in a {name} or {name/.} at that brace, to be freed; NULL if it does not look like one.
 */
static char *name_at(const char *word, const char *brace)
{
    size_t length = strcspn(brace + 1, "{}$,;:'\"()=|");
    if (brace[length + 1] != '}' || (brace > word && strchr("$%{", brace[-1])) ||
        (isascii(brace[1]) && !isalpha((unsigned char)brace[1])))
        return NULL;
    while (strchr("./", brace[length]))
        length--;
    return xasprintf("%.*s", (int)length, brace + 1);
}

static size_t count_columns(const struct columns *columns, const char *name)
{
    size_t count = 0;
    WORDS_FOREACH (known, &columns->names)
        count += strcmp(known, name) == 0;
    return count;
}

static bool has_item_placeholder(const struct columns *columns, const struct buffer *text)
{
    struct placeholder found;
    WORDS_FOREACH (word, text)
        for (const char *at = word; placeholder_next(columns, &at, &found);)
            if (placeholder_is_of_item(&found) && (found.text == word || found.text[-1] != '$'))
                return true;
    return false;
}

static void check_name(const struct columns *columns, const char *name, bool is_certain)
{
    const size_t count = count_columns(columns, name);
    if (count > 1)
        report_die(EX_USAGE, "the header has %zu columns named %s; use their numbers", count, name);
    if (count == 1)
        return;
    AUTO_BUFFER struct buffer list = {0};
    text_list(&list, &columns->names);
    const char *meant = text_nearest(name, &columns->names);
    if (meant)
        report_die(EX_USAGE, "the header has no column {%s}; did you mean {%s}?", name, meant);
    if (is_certain)
        report_die(EX_USAGE, "the header has no column {%s}; use %.300s%s", name, list.data,
                   strpbrk(list.data, ",;") && columns->count == 1 ? ", or add --csv" : "");
    report_hint("{%s} stays as it is: the header has no such column", name);
}

/* The shell has made several words of a name with a space. */
static void check_not_split(const char *name, const struct buffer *text)
{
    AUTO_BUFFER struct buffer split = {0};
    buffer_append(&split, "{", 1);
    for (const char *at = name; *at; at++)
        buffer_append(&split, *at == ' ' ? "" : at, 1);
    if (strchr(name, ' ') && memmem(text->data, text->length, split.data, split.length))
        report_die(EX_USAGE, "put {%s} in quotes, so that it stays one word", name);
}

void name_check(const struct columns *columns, const struct buffer *text)
{
    WORDS_FOREACH (name, &columns->names)
        check_not_split(name, text);
    const bool uses_item = has_item_placeholder(columns, text);
    const bool may_be_program =
        memmem(text->data, text->length, "awk", 3) || memmem(text->data, text->length, "jq", 2);
    WORDS_FOREACH (word, text) {
        for (const char *at = word; columns->names.length && (at = strchr(at, '{')); at++) {
            AUTO_FREE char *name = name_at(word, at);
            if (name)
                check_name(columns, name, !uses_item || !may_be_program);
        }
    }
}
