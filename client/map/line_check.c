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
    for (const struct reference *reference = line->references;
         reference < line->references + line->count; reference++) {
        const struct placeholder *found = &reference->placeholder;
        if (reference->is_foreign)
            continue;
        if (found->length > 2)
            json_array_append_new(words, json_bytes(found->text, found->length));
        buffer_append(&safe, copied, (size_t)(found->text - copied));
        append_reference(&safe, found->length > 2 ? json_array_size(words) + columns : 1,
                         reference->quoting);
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

/* As in s{a}{.}, or after a program that may have placeholders of its own. */
static bool may_be_plain_text(const struct line_pattern *line, const struct reference *reference)
{
    static const char *const programs[] = {"xargs",    "-exec", "-execdir", "-ok", "-okdir",
                                           "parallel", "fd",    "fdfind",   "map", NULL};
    const char *at = reference->placeholder.text, *after = at + reference->placeholder.length;
    AUTO_BUFFER struct buffer words = {0};
    line_pattern_words(line, reference, &words);
    WORDS_FOREACH (word, &words)
        if (text_is_one_of(basename(word), programs))
            return true;
    return reference->is_foreign || reference->quoting == QUOTING_UNSURE || *after == '}' ||
           (reference->quoting == QUOTING_SINGLE && (at[-1] == '}' || *after == '{')) ||
           (at[1] == '}' && !is_in_name(line, reference));
}

static void check_beside_parameter(const struct pattern *pattern, const struct reference *reference)
{
    if (may_be_plain_text(&pattern->line, reference))
        return;
    AUTO_BUFFER struct buffer advice = {0};
    if (pattern->columns.count == 1 && !map_options_group_items()) {
        json_auto_t *words = with_references(&pattern->line, &pattern->spec->args, 1);
        buffer_printf(&advice, ", or let the others follow the line: -c ");
        job_append_words(&advice, words);
    }
    report_die(EX_USAGE,
               "a -c line that has $1 gets no placeholder filled in; write one for $1 too%s",
               buffer_text(&advice));
}

static noreturn void refuse_as_code(const char *reader, const struct placeholder *found)
{
    report_die(EX_USAGE,
               "%s would have a shell parse %.*s; pass it as an argument or in a variable, "
               "or if that is meant, write \"$1\"",
               reader, (int)found->length, found->text);
}

static void check_not_code(const struct pattern *pattern, const struct reference *reference,
                           const struct buffer *words)
{
    static const char *const evaluators[] = {"eval", "trap", "watch", "alias", NULL};
    if (reference->is_duplicated)
        report_die(EX_USAGE, "bash would parse the file's name after >&; write >FILE 2>&1");
    if (reference->is_redirected)
        return;
    if (text_is_one_of(shell_line_program(words), evaluators))
        refuse_as_code(shell_line_program(words), &reference->placeholder);
    code_check_remote(&pattern->columns, words, false);
    AUTO_FREE char **argv = buffer_vector(words);
    for (char *const *word = argv; *word; word++) {
        char *const *code = code_word_of(word);
        if (code && !code[1] && code_is_for_shell(*word))
            refuse_as_code(*word, &reference->placeholder);
        if (code && !code[1])
            code_warn_of_program(*word);
    }
}

/* Whether all of the reference's word is known, and a second one like it would mean as much. */
static bool can_be_repeated(const struct line_pattern *line, const struct reference *reference,
                            const struct buffer *words)
{
    static const char *const assigners[] = {"", "export", "local", "declare", NULL};
    return (reference->word == line->text || reference->word[-1] != ')') &&
           *reference->word_end != '(' && !reference->is_redirected &&
           !(reference->is_assigned && text_is_one_of(shell_line_program(words), assigners));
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
    AUTO_BUFFER struct buffer words = {0};
    line_pattern_words(&pattern->line, reference, &words);
    const bool is_many = map_options_group_items() && found->step &&
                         (map_flags->max_args != 1 || pattern->columns.count > 1);
    if (is_many && !can_be_repeated(&pattern->line, reference, &words))
        report_die(EX_USAGE, "the word with %.*s cannot be repeated for each item; use \"$@\"",
                   (int)found->length, found->text);
    if (placeholder_is_of_item(found))
        check_not_code(pattern, reference, &words);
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
        report_die(
            EX_USAGE,
            "'%.200s' is not a shell whose quoting can be followed; use the line's arguments",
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
    for (const struct reference *reference = line->references;
         reference < line->references + line->count; reference++) {
        if (!pattern->fills_line)
            check_beside_parameter(pattern, reference);
        if (!kept && (reference->is_foreign || !pattern->fills_line))
            kept = &reference->placeholder;
    }
    if (kept && is_unused && !strstr(line->text, "$1"))
        report_die(EX_USAGE,
                   "%.*s is not the item there, but left for another program or in a comment, and "
                   "the -c line has no other use of the item; write \"$1\"",
                   (int)kept->length, kept->text);
    if (kept)
        report_hint("%.*s stays as it is %s", (int)kept->length, kept->text,
                    pattern->fills_line ? "in that part of the -c line, as `find -exec` needs"
                                        : "in a -c line that has $1, as `find -exec` needs");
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
