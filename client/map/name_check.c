#include "client/map/name_check.h"

#include "client/io/report.h"
#include "client/map/options.h"
#include "common/text.h"

/* What is in the braces, without an ending such as /. and to be freed; NULL if it can be no name.
 */
static char *name_at(const char *word, const char *brace)
{
    size_t length = strcspn(brace + 1, "{}");
    if (brace[length + 1] != '}' || (brace > word && strchr("$%{", brace[-1])) ||
        strspn(brace + 1, "0123456789./#%,") == length)
        return NULL;
    while (strchr("./", brace[length]))
        length--;
    return xasprintf("%.*s", (int)length, brace + 1);
}

/* Whether it stands as a file's name would, and not as a part of some program's syntax. */
static bool looks_meant(const char *word, const char *brace, const char *name)
{
    return (brace == word || strchr(" <>/=_-", brace[-1])) && strlen(name) > 1 &&
           !strpbrk(name, " $,;:'\"()=|+.");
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

static void check_name(const struct columns *columns, const char *name, bool is_meant,
                       bool uses_item)
{
    const size_t count = count_columns(columns, name);
    if (count > 1)
        report_die(EX_USAGE, "the header has %zu columns named %s; use their numbers", count, name);
    if (count == 1)
        return;
    AUTO_BUFFER struct buffer list = {0};
    text_list(&list, &columns->names);
    const char *meant = text_nearest(name, &columns->names);
    const bool lacks_csv =
        !map_flags->csv && strpbrk(buffer_text(&list), columns->count == 1 ? ",;\"" : "\"");
    if (meant && (strlen(name) > 2 || !uses_item) && !lacks_csv)
        report_die(EX_USAGE, "the header has no column {%s}; did you mean {%s}?", name, meant);
    if (is_meant || (!uses_item && !strpbrk(name, " $")))
        report_die(EX_USAGE, "the header has no column {%s}; use %.300s%s", name, list.data,
                   lacks_csv ? ", or add --csv" : "");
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
    const bool uses_item =
        has_item_placeholder(columns, text) || memmem(text->data, text->length, "$1", 2);
    const bool may_be_program =
        memmem(text->data, text->length, "awk", 3) || memmem(text->data, text->length, "jq", 2);
    WORDS_FOREACH (word, text) {
        for (const char *at = word; (at = strchr(at, '{')); at++) {
            AUTO_FREE char *name = name_at(word, at);
            const bool is_meant = name && !may_be_program && looks_meant(word, at, name);
            if (name && columns->names.length)
                check_name(columns, name, is_meant, uses_item);
            else if (is_meant && map_flags->csv)
                report_hint("{%s} stays as it is: columns have names only with --header", name);
        }
    }
}
