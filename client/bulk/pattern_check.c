#include "client/bulk/pattern_check.h"

#include <ctype.h>
#include <string.h>

#include "client/bulk/line_check.h"
#include "client/bulk/pattern.h"
#include "client/io/report.h"
#include "common/shell_line.h"
#include "common/text.h"

/* The word that `program` runs as code, if the words from it on are like `sh -c CODE`. */
static char *const *find_code(char *const *program)
{
    const char *name = basename(*program);
    const bool takes_c =
        shell_is_named(name) || strcmp(name, "su") == 0 || text_starts_with(name, "python");
    if (!takes_c && strcmp(name, "perl") != 0 && strcmp(name, "ruby") != 0)
        return NULL;
    for (char *const *word = program + 1; *word && **word == '-'; word++) {
        if ((*word)[1] != '-' && strchr(*word, takes_c ? 'c' : 'e'))
            return word[1] ? word + 1 : NULL;
        if ((*word)[strlen(*word) - 1] == 'o' && word[1]) /* -o pipefail */
            word++;
    }
    return NULL;
}

/* A lone placeholder means the item to be code, and {#} is only a number. */
static bool pastes_item(const char *code)
{
    for (size_t length, whole = strlen(code); (length = pattern_find(&code)); code += length)
        if (length < whole && code[1] != '#')
            return true;
    return false;
}

static void warn_of_pasting(const char *shell, const char *code)
{
    AUTO_BUFFER struct buffer safe_form = {0};
    const bool is_ours = strcmp(basename(shell), "sh") == 0;
    line_append_safe_form(&safe_form, code, !is_ours);
    report_hint("%s would run the item as code; it stays text with %s -c %s", shell,
                is_ours ? "map" : shell, safe_form.data);
}

/* The first word after a shell's code is $0. With only the item there, $1 is empty. */
static void check_item_as_name(const char *shell, char *const *code, bool appends_item)
{
    const bool only_item = code[1] ? !code[2] && pattern_has_placeholder(code[1]) : appends_item;
    const unsigned used = shell_line_parameters(*code);
    if (!only_item || strstr(*code, "$0") || strstr(*code, "${0") || !used)
        return;
    if (used == 1U << 1 && !strstr(*code, "${1:"))
        report_die(EX_USAGE, "the item would be $0 for %s, and $1 empty; put _ after the line",
                   shell);
    report_hint("the item will be $0 for %s, not $1; put _ after the line", shell);
}

static void check_code(const char *program, char *const *code, bool appends_item)
{
    if (pastes_item(*code) && shell_is_named(program)) {
        warn_of_pasting(program, *code);
    } else if (pastes_item(*code)) {
        report_hint("%s would run the item as code; give {} as a word of its own, after the code",
                    program);
    } else if (shell_is_named(program)) {
        check_item_as_name(program, code, appends_item);
    }
}

/* The length of a placeholder that only GNU parallel has, and that cannot be plain text: {1.},
 * {..}, {%.c} or {= =}. Otherwise 0. */
static size_t unsupported_length(const char *at)
{
    const char *close = strchr(at, '}');
    const size_t digits = strspn(at + 1, "0123456789"), marks = strspn(at + 1 + digits, "./+");
    const char *ours = at;
    if (!close || close[1] == '{' || close[1] == '}')
        return 0;
    const bool foreign = (marks > 0 && at + 1 + digits + marks == close) ||
                         (strncmp(at, "{%.", 3) == 0 && isalnum((unsigned char)close[-1])) ||
                         (at[1] == '=' && at[2] != '=' && close[-1] == '=');
    return foreign && !(pattern_find(&ours) && ours == at) ? (size_t)(close - at) + 1 : 0;
}

/* The length of {%}, or of a {1} that `leads` a name. Elsewhere {1} may be a count in a regular
 * expression. */
static size_t doubtful_length(const char *at, bool leads)
{
    const size_t digits = strspn(at + 1, "0123456789");
    if (strncmp(at, "{%}", 3) == 0)
        return 3;
    return leads && digits > 0 && at[1] != '0' && at[1 + digits] == '}' ? digits + 2 : 0;
}

/* `quoting` is NULL unless it is a shell line. False if it has warned. */
static bool check_unknown_placeholders(const char *word, const enum quoting *quoting)
{
    const char *item = quoting ? "\"$1\"" : "{}";
    for (const char *at = word; (at = strchr(at, '{')); at++) {
        const bool leads =
            at == word || strchr("/_", at[-1]) ||
            (quoting && quoting[at - word - 1] == QUOTING_NONE && strchr(" \t\n<>\"'", at[-1]));
        if ((at == word || !strchr("$}", at[-1])) && unsupported_length(at))
            report_die(EX_USAGE,
                       "map has no placeholder %.*s, so every job would get that very "
                       "text; it has {} {.} {/} {//} {/.} {#}",
                       (int)unsupported_length(at), at);
        if (doubtful_length(at, leads)) {
            report_hint("%.*s stays as it is: the input has no columns, and the item is %s",
                        (int)doubtful_length(at, leads), at, item);
            return false;
        }
    }
    return true;
}

static void check_words(const struct buffer *words)
{
    static const char *const sources[] = {":::", "::::", ":::+", "::::+", NULL};
    const char *last = "";
    bool checking = true;
    WORDS_FOREACH (word, words) {
        if (strstr(word, "parallel"))
            break;
        if (text_is_one_of(word, sources))
            report_die(
                EX_USAGE,
                "map does not take %s, but reads its items from stdin: printf '%%s\\n' a b | "
                "poolctl map ...",
                word);
    }
    WORDS_FOREACH (word, words) {
        checking = checking && !strstr(word, "parallel") && check_unknown_placeholders(word, NULL);
        if (pattern_has_placeholder(last) &&
            (strcmp(word, "--wait") == 0 || strcmp(word, "--dry-run") == 0))
            report_hint("%s goes to the job; map's own options come before the command", word);
        last = word;
    }
}

/* The first placeholder that stands alone may be the host. */
static void check_remote(const struct buffer *argv)
{
    size_t plain = 0;
    WORDS_FOREACH (word, argv) {
        if (pattern_has_placeholder(word) && (plain > 2 || strchr(word, ' '))) {
            report_hint("ssh hands its words to a shell, which would run the item as code");
            return;
        }
        plain = *word == '-' ? plain - (plain > 0) : plain + 1;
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

static void check_programs(const struct buffer *words)
{
    const char *program = basename(buffer_text(words));
    if (strcmp(program, "ssh") == 0)
        check_remote(words);
    if (strcmp(program, "find") == 0)
        check_find(words);
    const bool appends_item = pattern_appends_item(words);
    AUTO_FREE char **argv = buffer_vector(words);
    for (char *const *word = argv; *word; word++)
        if (find_code(word))
            check_code(*word, find_code(word), appends_item);
}

static void check_option(const char *flag, const struct buffer *words)
{
    WORDS_FOREACH (word, words)
        if (pattern_has_placeholder(word))
            report_hint("placeholders stay as they are in %s; only the command's words take them",
                        flag);
}

void pattern_check(const struct job_spec *spec)
{
    const bool has_line = field_given(spec, JOB_COMMAND);
    if (has_line)
        line_check_positions(spec);
    check_words(has_line ? &spec->args : &spec->argv);
    if (has_line) {
        const char *line = spec->command.data;
        AUTO_FREE enum quoting *quoting = shell_line_quoting(line);
        if (strstr(line, "parallel") || check_unknown_placeholders(line, quoting) ||
            pattern_has_placeholder(line))
            line_check_placeholders(spec);
    }
    check_programs(&spec->argv);
    check_option("--name", &spec->name);
    check_option("--env", &spec->env);
}
