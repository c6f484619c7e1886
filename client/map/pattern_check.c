#include "client/map/pattern_check.h"

#include <ctype.h>
#include <string.h>

#include "client/io/report.h"
#include "client/map/code_words.h"
#include "client/map/line_check.h"
#include "client/map/name_check.h"
#include "client/map/options.h"
#include "common/shell_line.h"
#include "common/text.h"

/* A lone placeholder means the item to be code, and {#} is only a number. */
static bool pastes_item(const struct columns *columns, const char *code)
{
    struct placeholder found;
    for (const char *at = code; placeholder_next(columns, &at, &found);)
        if (placeholder_is_of_item(&found) && found.length < strlen(code) &&
            (found.text == code || found.text[-1] != '$' || !found.is_column))
            return true;
    return false;
}

static void warn_of_pasting(const struct columns *columns, const char *shell, const char *code)
{
    AUTO_BUFFER struct buffer safe_form = {0};
    const bool is_ours = strcmp(basename(shell), "sh") == 0;
    line_append_safe_form(&safe_form, code, columns, !is_ours);
    report_hint("%s would run the item as code; it stays text with %s -c %s", shell,
                is_ours ? "map" : shell, safe_form.data);
}

/* The first word after a shell's code is $0. With only the item there, $1 is empty. */
static void check_item_as_name(const struct pattern *pattern, const char *shell, char *const *code)
{
    const bool only_item =
        code[1] ? !code[2] && placeholder_is_in(&pattern->columns, code[1]) : pattern->passes_item;
    const unsigned used = shell_line_parameters(*code);
    if (!only_item || strstr(*code, "$0") || strstr(*code, "${0") || !used)
        return;
    if (used == 1U << 1 && !strstr(*code, "${1:") && pattern->columns.count == 1 &&
        !map_options_group_items())
        report_die(EX_USAGE, "the item would be $0 for %s, and $1 empty; put _ after the line",
                   shell);
    report_hint("the item will be $0 for %s, not $1; put _ after the line", shell);
}

static void check_code(const struct pattern *pattern, const char *program, char *const *code)
{
    const bool pastes = pastes_item(&pattern->columns, *code);
    if (pastes && shell_is_named(program))
        warn_of_pasting(&pattern->columns, program, *code);
    else if (pastes)
        code_warn_of_program(program);
    else if (shell_is_named(program))
        check_item_as_name(pattern, program, code);
}

/* The length of a placeholder of GNU parallel that cannot be plain text: {1.}, {..}, {%.c} or
 * {= =}. Otherwise 0. */
static size_t unsupported_length(const char *at)
{
    const char *close = strchr(at, '}');
    const size_t digits = strspn(at + 1, "0123456789"), marks = strspn(at + 1 + digits, "./+");
    if (!close || close[1] == '{' || close[1] == '}')
        return 0;
    const bool foreign = (marks > 0 && at + 1 + digits + marks == close) ||
                         (strncmp(at, "{%.", 3) == 0 && isalnum((unsigned char)close[-1])) ||
                         (at[1] == '=' && at[2] != '=' && close[-1] == '=');
    return foreign ? (size_t)(close - at) + 1 : 0;
}

/* The length of a {1} that `leads` a name. Elsewhere it may be a count in a regular expression. */
static size_t doubtful_length(const char *at, bool leads)
{
    const size_t digits = strspn(at + 1, "0123456789");
    return leads && digits > 0 && at[1] != '0' && at[1 + digits] == '}' ? digits + 2 : 0;
}

static bool is_placeholder_at(const struct columns *columns, const char *at)
{
    struct placeholder found;
    const char *after = at;
    return placeholder_next(columns, &after, &found) && found.text == at;
}

/* `quoting` is NULL unless it is a shell line. False if it has warned. */
static bool check_unknown_placeholders(const struct columns *columns, const char *word,
                                       const enum quoting *quoting)
{
    for (const char *at = word; (at = strchr(at, '{')); at++) {
        const bool leads =
            at == word || strchr("/_", at[-1]) ||
            (quoting && quoting[at - word - 1] == QUOTING_NONE && strchr(" \t\n<>\"'", at[-1]));
        if (is_placeholder_at(columns, at))
            continue;
        if ((at == word || !strchr("$}", at[-1])) && unsupported_length(at))
            report_die(EX_USAGE,
                       "this map has no placeholder %.*s, so every job would get that very text; "
                       "see --help",
                       (int)unsupported_length(at), at);
        if (doubtful_length(at, leads)) {
            report_hint("%.*s stays as it is: the input has no such source or column",
                        (int)doubtful_length(at, leads), at);
            return false;
        }
    }
    return true;
}

static void check_words(const struct columns *columns, const struct buffer *words)
{
    const char *last = "";
    bool checking = columns->count > 0;
    WORDS_FOREACH (word, words) {
        checking = checking && !strstr(word, "parallel") &&
                   check_unknown_placeholders(columns, word, NULL);
        if (checking && strcmp(word, "{=") == 0)
            report_die(EX_USAGE, "map has no Perl expressions, such as {= =}; use -c LINE");
        if (placeholder_is_in(columns, last) &&
            (strcmp(word, "--wait") == 0 || strcmp(word, "--dry-run") == 0))
            report_hint("%s goes to the job; map's own options come before the command", word);
        last = word;
    }
}

/* find's own {} cannot be told from map's. */
static void check_find(const struct buffer *argv)
{
    bool executes = false;
    WORDS_FOREACH (word, argv) {
        if (executes && strcmp(word, "{}") == 0) {
            report_hint("the {} after -exec becomes the item, not what find finds; for that: "
                        "map -c 'find \"$1\" ... -exec ... {} +'");
            return;
        }
        executes |= text_starts_with(word, "-exec");
    }
}

static void check_programs(const struct pattern *pattern)
{
    const struct buffer *words = &pattern->spec->argv;
    code_check_remote(&pattern->columns, words, pattern->passes_item);
    if (strcmp(basename(buffer_text(words)), "find") == 0 && pattern->columns.count > 0)
        check_find(words);
    AUTO_FREE char **argv = buffer_vector(words);
    for (char *const *word = argv; *word; word++)
        if (code_word_of(word))
            check_code(pattern, *word, code_word_of(word));
}

static void check_line(const struct pattern *pattern)
{
    const struct line_pattern *line = &pattern->line;
    if (!pattern->fills_line && pattern->passes_item && !map_options_group_items())
        line_check_positions(pattern->spec, pattern->columns.count);
    check_words(&pattern->columns, &pattern->spec->args);
    if (pattern->columns.count == 0 || strstr(line->text, "parallel") ||
        check_unknown_placeholders(&pattern->columns, line->text, line->quoting) || line->count > 0)
        line_check_placeholders(pattern);
}

void pattern_check(const struct pattern *pattern, const struct buffer *text)
{
    name_check(&pattern->columns, text);
    if (pattern->columns.count == 1 && strpbrk(buffer_text(&map_flags->colsep), "+*[") &&
        map_flags->colsep.length > 1)
        report_hint(
            "--colsep is plain text, not a regular expression, and the first line lacks it");
    if (strstr(buffer_text(&pattern->name), "{%}"))
        report_die(EX_USAGE, "--name cannot have {%%}, since a job has a slot only once it starts");
    if (map_flags->resume && map_flags->fill && pattern->uses_number)
        report_die(EX_USAGE,
                   "with -X and --resume, {#} would repeat the numbers of earlier jobs; use -N");
    if (field_given(pattern->spec, JOB_COMMAND))
        check_line(pattern);
    check_words(&pattern->columns, &pattern->spec->argv);
    check_programs(pattern);
}
