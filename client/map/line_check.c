#include "client/map/line_check.h"

#include <ctype.h>
#include <string.h>

#include "client/io/report.h"
#include "client/map/code_words.h"
#include "client/map/options.h"
#include "client/view/job.h"
#include "common/json.h"
#include "common/text.h"

static void append_reference(struct buffer *line, size_t number, enum quoting quoting)
{
    const char *quote = quoting == QUOTING_SINGLE ? "'" : "";
    if (quoting > QUOTING_SINGLE)
        buffer_printf(line, "${%zu}", number);
    else
        buffer_printf(line, number < 10 ? "%s\"$%zu\"%s" : "%s\"${%zu}\"%s", quote, number, quote);
}

/* The line with references in place of its placeholders, and the words that follow the item's. */
static json_t *with_references(const struct line_pattern *line, const struct buffer *args,
                               size_t columns)
{
    AUTO_BUFFER struct buffer safe = {0};
    json_t *words = json_words(args);
    const char *copied = line->text;
    for (const struct reference *each = line->references; each < line->references + line->count;
         each++) {
        const struct placeholder *found = &each
        ->placeholder;
        if (each->is_foreign)
            continue;
        if (found->length > 2)
            json_array_append_new(words, json_bytes(found->text, found->length));
        buffer_append(&safe, copied, (size_t)(found->text - copied));
        append_reference(&safe, found->length > 2 ? json_array_size(words) + columns : 1,
                         each->quoting);
        copied = found->text + found->length;
    }
    buffer_printf(&safe, "%s", copied);
    json_array_insert_new(words, 0, json_bytes(safe.data, safe.length));
    return words;
}

void line_append_safe_form(struct buffer *safe_form, const char *text,
                           const struct columns *columns, bool as_sh)
{
    AUTO_LINE struct line_pattern line = line_pattern_read(text, columns);
    json_auto_t *words = with_references(&line, &(struct buffer){0}, columns->count);
    if (as_sh) {
        json_array_insert_new(words, 1, json_string("{}"));
        json_array_insert_new(words, 1, json_string("_"));
    }
    job_append_words(safe_form, words);
}

/* Whether a {} is part of a file's name, as in {}.bak or old/{}. */
static bool is_in_name(const struct line_pattern *line, const struct reference *reference)
{
    const char *at = reference->placeholder.text;
    const bool joined =
        (at > line->text && (isalnum((unsigned char)at[-1]) || strchr("/_-.", at[-1]))) ||
        (at[2] && (isalnum((unsigned char)at[2]) || strchr("/_-.", at[2])));
    return joined && reference->quoting != QUOTING_SINGLE;
}

/* As in s{a}{.}, or after xargs. */
static bool may_be_plain_text(const struct line_pattern *line, const struct reference *reference)
{
    const char *at = reference->placeholder.text, *after = at + reference->placeholder.length;
    const char *xargs = strstr(line->text, "xargs "), *exec = strstr(line->text, "-exec");
    if (reference->is_foreign || reference->quoting == QUOTING_UNSURE || *after == '}' ||
        (reference->quoting == QUOTING_SINGLE && (at[-1] == '}' || *after == '{')))
        return true;
    return at[1] == '}' ? !is_in_name(line, reference)
                        : (xargs && xargs < at) || (exec && exec < at);
}

static void check_beside_parameter(const struct pattern *pattern, const struct reference *reference)
{
    if (may_be_plain_text(&pattern->line, reference))
        return;
    AUTO_BUFFER struct buffer safe_form = {0};
    json_auto_t *words =
        with_references(&pattern->line, &pattern->spec->args, pattern->columns.count);
    job_append_words(&safe_form, words);
    report_die(EX_USAGE,
               "placeholders are not filled in in a -c line that has $1; write {} for that, or let "
               "the others follow the line: -c %s",
               safe_form.data);
}

static void check_not_code(const struct pattern *pattern, const struct reference *reference)
{
    static const char *const evaluators[] = {"eval", "trap", "watch", "alias", NULL};
    AUTO_BUFFER struct buffer words = {0};
    line_pattern_words(&pattern->line, reference, &words);
    code_check_remote(&pattern->columns, &words);
    AUTO_FREE char **argv = buffer_vector(&words);
    for (char *const *word = argv; word[0] && word[1]; word++) {
        char *const *code = code_word_of(word);
        const bool is_code = code && !code[1];
        if (text_is_one_of(*word, evaluators) ||
            (is_code && (shell_is_named(*word) || strcmp(basename(*word), "su") == 0)))
            report_die(EX_USAGE,
                       "%s would have a shell parse %.*s; pass it as an argument or in a variable, "
                       "or if that is meant, write \"$1\"",
                       *word, (int)reference->placeholder.length, reference->placeholder.text);
        if (is_code)
            code_warn_of_program(*word);
    }
}

/* Whether all of the reference's word is known, and a second one like it would mean as much. */
static bool can_be_repeated(const struct line_pattern *line, const struct reference *reference)
{
    AUTO_BUFFER struct buffer words = {0};
    line_pattern_words(line, reference, &words);
    const bool leads = strlen(words.data) + 1 == words.length;
    return (reference->word == line->text || reference->word[-1] != ')') &&
           *reference->word_end != '(' && !(reference->is_assigned && leads);
}

static void check_reference(const struct pattern *pattern, const struct reference *reference)
{
    const struct placeholder *found = &reference->placeholder;
    if (reference->is_foreign || found->part == PART_NUMBER)
        return;
    if (reference->quoting == QUOTING_UNSURE)
        report_die(EX_USAGE,
                   "the quoting at %.*s cannot be followed in ${ }, backquotes, $' ', a `case` in "
                   "brackets or a here-document; set a variable to it first, or use \"$1\"",
                   (int)found->length, found->text);
    if (map_options_group_items() && found->step && !can_be_repeated(&pattern->line, reference))
        report_die(EX_USAGE, "the word with %.*s cannot be repeated for each item; use \"$@\"",
                   (int)found->length, found->text);
    if (placeholder_is_of_item(found))
        check_not_code(pattern, reference);
}

static void check_line_to_fill(const struct pattern *pattern)
{
    const struct line_pattern *line = &pattern->line;
    const enum quoting at_end = line->quoting[strlen(line->text)];
    if (strcmp(line->text, "{}") == 0)
        report_die(EX_USAGE,
                   "no shell parses an item; to run each as a shell line, use --commands");
    if (at_end != QUOTING_NONE && at_end != QUOTING_UNSURE)
        report_die(EX_USAGE,
                   "the quoting of the -c line cannot be followed: a quote is never closed");
    if (pattern->spec->shell.length && !shell_is_named(pattern->spec->shell.data))
        report_die(EX_USAGE, "the quoting of %.200s cannot be followed; use the line's arguments",
                   pattern->spec->shell.data);
    for (size_t i = 0; i < line->count; i++)
        check_reference(pattern, &line->references[i]);
}

void line_check_placeholders(const struct pattern *pattern)
{
    const struct line_pattern *line = &pattern->line;
    const bool is_unused =
        !pattern->fills_line && !shell_line_parameters(line->text) && pattern->passes_item;
    const struct placeholder *kept = NULL;
    if (pattern->fills_line)
        check_line_to_fill(pattern);
    for (const struct reference *each = line->references; each < line->references + line->count;
         each++) {
        if (!pattern->fills_line)
            check_beside_parameter(pattern, each);
        if (!kept && (each->is_foreign || !pattern->fills_line))
            kept = &each
        ->placeholder;
    }
    if (kept && is_unused && !strstr(line->text, "$1"))
        report_die(
            EX_USAGE,
            "%.*s is not the item there, and the -c line has no other use of it; write \"$1\"",
            (int)kept->length, kept->text);
    if (kept)
        report_hint("%.*s stays as it is in that part of a -c line, as `find -exec` needs",
                    (int)kept->length, kept->text);
    else if (is_unused && pattern->spec->args.length == 0 && !pattern->fills_options)
        report_hint("the -c line does not use the item, which is {} or \"$1\" there");
}

/* The words after the line are $2 and on. Counting from $1 would make the item its own target. */
void line_check_positions(const struct job_spec *spec, size_t columns)
{
    const char *line = buffer_text(&spec->command), *last_word = "";
    const unsigned used = shell_line_parameters(line);
    unsigned last = (unsigned)columns;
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
