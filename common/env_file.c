#include "common/env_file.h"

#include <ctype.h>

#include "common/text.h"

#define BLANKS " \t\r"

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

/* It may span lines. Returns where it ends, or NULL if it never does. */
static const char *read_quoted(const char *at, struct buffer *word)
{
    const char quote = *at++;

    for (; *at && *at != quote; at++) {
        if (quote == '"' && *at == '\\' && at[1] && strchr("\"\\$`", at[1]))
            at++;
        if (*at != '\r' || at[1] != '\n')
            buffer_append(word, at, 1);
    }
    return *at ? at + 1 : NULL;
}

/* A # begins a comment only after a blank. */
static const char *read_bare(const char *at, struct buffer *word)
{
    const char *end = at;

    while (*end && *end != '\n' && !(*end == '#' && isblank((unsigned char)end[-1])))
        end++;
    while (end > at && strchr(BLANKS, end[-1]))
        end--;
    buffer_append(word, at, (size_t)(end - at));
    return end;
}

/* Moves *at into the last line that it took. Returns NULL, or what is wrong. */
static const char *read_variable(const char **at, struct buffer *word)
{
    const char *name = text_starts_with(*at, "export ") ? skip_blanks(*at + strlen("export")) : *at;
    const char *end = name;

    while (isalpha((unsigned char)*end) || *end == '_' ||
           (end > name && (isdigit((unsigned char)*end) || *end == '.' || *end == '-')))
        end++;
    if (end == name || *skip_blanks(end) != '=')
        return "is not NAME=VALUE";
    buffer_printf(word, "%.*s=", (int)(end - name), name);
    const char *value = skip_blanks(skip_blanks(end) + 1);

    end = *value == '"' || *value == '\'' ? read_quoted(value, word) : read_bare(value, word);
    if (!end)
        return "opens a quote that is never closed";
    *at = skip_blanks(end);
    return strchr("\n#", **at) ? NULL : "goes on after its closing quote";
}

static size_t line_number(const char *text, const char *at)
{
    size_t number = 1;

    for (; text < at; text++)
        number += *text == '\n';
    return number;
}

bool env_file_parse(const struct buffer *text, bool lenient, struct buffer *env,
                    struct error *error)
{
    const char *at = buffer_text(text);

    if (strlen(at) < text->length)
        return error_set(error, ERROR_INVALID, "it has a NUL byte; save it as UTF-8");
    if (!strchr(at, '\n') && strcspn(at, "\r") + 1 < text->length)
        return error_set(error, ERROR_INVALID,
                         "its lines end in CR alone; save it with Unix line ends");
    at += text_bom_length(at, text->length);
    for (; *(at += strspn(at, BLANKS "\n")); at = strchrnul(at, '\n')) {
        AUTO_BUFFER struct buffer word = {0};
        const char *line = at, *fault = strchr("#;", *at) ? "" : read_variable(&at, &word);

        if (!fault)
            buffer_append_word(env, buffer_text(&word));
        else if (*fault && !lenient)
            return error_set(error, ERROR_INVALID, "line %zu %s", line_number(text->data, line),
                             fault);
    }
    return true;
}
