#include "client/bulk/line_check.h"

#include <ctype.h>
#include <string.h>

#include "client/bulk/pattern.h"
#include "client/io/report.h"
#include "client/view/job.h"
#include "common/json.h"
#include "common/shell_line.h"
#include "common/text.h"

struct line {
    const char *text;
    enum quoting *quoting;
    bool *filled; /* for each byte: a program such as xargs would fill in a placeholder there */
};

/* Whether the word is one after which a command has placeholders of its own. */
static bool expands_placeholders(const char *word)
{
    static const char *const programs[] = {"-exec", "-execdir", "-ok",      "-okdir", "xargs",
                                           "fd",    "fdfind",   "parallel", "map"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (text_starts_with(word, programs[i]) && word[strlen(programs[i])] == ' ')
            return true;
    return false;
}

static struct line line_read(const char *text)
{
    struct line line = {text, shell_line_quoting(text), xcalloc(strlen(text) + 1, sizeof(bool))};
    bool filled = false;
    for (size_t i = 0; text[i]; i++) {
        const int before = i > 0 ? text[i - 1] : ' ';
        if (line.quoting[i] == QUOTING_NONE && strchr(";&|)\n", text[i]) && before != '>')
            filled = false;
        else if (line.quoting[i] == QUOTING_NONE && strchr(" \t\n;&|(/", before))
            filled = filled || expands_placeholders(text + i);
        line.filled[i] = filled;
    }
    return line;
}

static void line_free(struct line *line)
{
    free(line->quoting);
    free(line->filled);
}

#define AUTO_LINE __attribute__((cleanup(line_free)))

/* The same as pattern_find(), but skips ${#}, which is the shell's own. */
static size_t find_next(const struct line *line, const char **at)
{
    size_t length;
    while ((length = pattern_find(at)) && *at > line->text && (*at)[-1] == '$')
        *at += length;
    return length;
}

/* Whether the placeholder is not meant for map: it is another program's, or in a comment, or among
 * braces as in {{.}} and s{a}{.}. */
static bool is_foreign(const struct line *line, const char *at, size_t length)
{
    const size_t index = (size_t)(at - line->text);
    const bool among_braces = at[length] == '}' || (line->quoting[index] == QUOTING_SINGLE &&
                                                    (at[-1] == '}' || at[length] == '{'));
    return line->filled[index] || line->quoting[index] == QUOTING_INERT || among_braces;
}

/* Whether a {} is part of a file's name, as in {}.bak or old/{}. */
static bool is_in_name(const struct line *line, const char *at)
{
    const bool joined =
        (at > line->text && (isalnum((unsigned char)at[-1]) || strchr("/_-.", at[-1]))) ||
        (at[2] && (isalnum((unsigned char)at[2]) || strchr("/_-.", at[2])));
    return joined && line->quoting[at - line->text] != QUOTING_SINGLE;
}

static void append_reference(struct buffer *line, size_t number, enum quoting quoting)
{
    const char *quote = quoting == QUOTING_SINGLE ? "'" : "";
    if (quoting == QUOTING_DOUBLE)
        buffer_printf(line, "${%zu}", number);
    else
        buffer_printf(line, number < 10 ? "%s\"$%zu\"%s" : "%s\"${%zu}\"%s", quote, number, quote);
}

/* The line with references in place of its placeholders, and the words that are its $2 and on. */
static json_t *with_references(const struct line *line, const struct buffer *args)
{
    AUTO_BUFFER struct buffer safe = {0};
    json_t *words = json_words(args);
    const char *at = line->text, *copied = at;
    for (size_t length; (length = find_next(line, &at)); at += length) {
        const bool bare = at[1] == '}';
        if (is_foreign(line, at, length))
            continue;
        if (!bare)
            json_array_append_new(words, json_stringn(at, length));
        buffer_append(&safe, copied, (size_t)(at - copied));
        append_reference(&safe, bare ? 1 : json_array_size(words) + 1,
                         line->quoting[at - line->text]);
        copied = at + length;
    }
    buffer_printf(&safe, "%s", copied);
    json_array_insert_new(words, 0, json_bytes(safe.data, safe.length));
    return words;
}

void line_append_safe_form(struct buffer *safe_form, const char *text, bool as_sh)
{
    AUTO_LINE struct line line = line_read(text);
    json_auto_t *words = with_references(&line, &(struct buffer){0});
    if (as_sh) {
        json_array_insert_new(words, 1, json_string("{}"));
        json_array_insert_new(words, 1, json_string("_"));
    }
    job_append_words(safe_form, words);
}

static noreturn void refuse(const struct line *line, const struct buffer *args)
{
    if (strcmp(line->text, "{}") == 0)
        report_die(EX_USAGE, "nothing is pasted into a -c line, where the item is \"$1\"; to run "
                             "each item as a shell line: map sh -c {}");
    AUTO_BUFFER struct buffer safe_form = {0};
    json_auto_t *words = with_references(line, args);
    job_append_words(&safe_form, words);
    report_die(EX_USAGE,
               "nothing is pasted into a -c line, where a shell would parse it; the item is "
               "\"$1\", and other placeholders follow the line: -c %s",
               safe_form.data);
}

void line_check_placeholders(const struct job_spec *spec)
{
    AUTO_LINE struct line line = line_read(buffer_text(&spec->command));
    const unsigned used = shell_line_parameters(line.text);
    const bool has_item = strstr(line.text, "$1") || strstr(line.text, "${1");
    const char *at = line.text, *kept = NULL;
    for (size_t length; (length = find_next(&line, &at)); at += length) {
        if (!is_foreign(&line, at, length) && (at[1] != '}' || !has_item || is_in_name(&line, at)))
            refuse(&line, &spec->args);
        kept = kept ? kept : at;
    }
    const int length = kept ? (int)pattern_find(&kept) : 0;
    if (kept && !used && !has_item)
        report_die(EX_USAGE, "%.*s is not the item in a -c line; that is \"$1\" there", length,
                   kept);
    if (kept)
        report_hint("%.*s stays as it is in a -c line, as `find -exec` needs; the item is \"$1\"",
                    length, kept);
    else if (!used && spec->args.length == 0)
        report_hint("the -c line does not use the item, which is \"$1\" there");
}

/* The words after the line are $2 and on. Counting from $1 would make the item its own target. */
void line_check_positions(const struct job_spec *spec)
{
    const char *line = buffer_text(&spec->command), *last_word = "";
    const unsigned used = shell_line_parameters(line);
    unsigned last = 1;
    bool repeats_item = false;
    WORDS_FOREACH (word, &spec->args) {
        repeats_item |= strcmp(last_word, "{}") == 0;
        last_word = word;
        last++;
    }
    if ((used & SHELL_ALL_PARAMETERS) || last > 9)
        return;
    if (used >> last > 1 && !shell_line_may_supply_parameters(line))
        report_hint("the line uses a parameter past $%u, which is its last", last);
    /* In quotes it may be meant for a trap. */
    const bool unused = used >> last == 0 && !strstr(line, (char[]){'$', (char)('0' + last), 0});
    if (unused && (repeats_item || strncmp(last_word, "--", 2) == 0))
        report_die(EX_USAGE, "'%s' is $%u, which the line does not use: %s", last_word, last,
                   repeats_item
                       ? "the item is $1 already, and the words after the line are $2 and on"
                       : "map's own options come before the line's words");
}
