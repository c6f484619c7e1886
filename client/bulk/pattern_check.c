#include "client/bulk/pattern_check.h"

#include <string.h>
#include <sysexits.h>

#include "client/bulk/pattern.h"
#include "client/job.h"
#include "client/report.h"
#include "common/json.h"
#include "common/shell_line.h"

static bool has_placeholder(const char *word)
{
    return pattern_find(&word) > 0;
}

/* The same as pattern_find(), but ${#} is the shell's own. */
static size_t find_in_line(const char *line, const char **at)
{
    size_t length;
    while ((length = pattern_find(at)) && *at > line && (*at)[-1] == '$')
        *at += length;
    return length;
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
static json_t *with_references(const char *line, const struct buffer *args, bool keeps_bare)
{
    AUTO_FREE enum quoting *quoting = shell_line_quoting(line);
    AUTO_BUFFER struct buffer safe = {0};
    json_t *words = json_words(args);
    const char *at = line, *copied = line;
    for (size_t length; (length = find_in_line(line, &at)); at += length) {
        const bool bare = at[1] == '}';
        if (bare && keeps_bare)
            continue;
        if (!bare)
            json_array_append_new(words, json_stringn(at, length));
        buffer_append(&safe, copied, (size_t)(at - copied));
        append_reference(&safe, bare ? 1 : json_array_size(words) + 1, quoting[at - line]);
        copied = at + length;
    }
    buffer_printf(&safe, "%s", copied);
    json_array_insert_new(words, 0, json_bytes(safe.data, safe.length));
    return words;
}

static bool uses_arguments(const char *line)
{
    for (const char *at = line; (at = strchr(at, '$')); at++)
        if (at[1 + (at[1] == '{')] && strchr("123456789@*#", at[1 + (at[1] == '{')]))
            return true;
    return false;
}

static void check_line(const struct job_spec *spec)
{
    const char *line = buffer_text(&spec->command), *at = line;
    const bool has_item = strstr(line, "$1") || strstr(line, "${1");
    bool bare = false, other = false;
    for (size_t length; (length = find_in_line(line, &at)); at += length)
        *(at[1] == '}' ? &bare : &other) = true;
    if (other || (bare && !has_item)) {
        AUTO_BUFFER struct buffer spelling = {0};
        json_auto_t *words = with_references(line, &spec->args, has_item);
        job_append_words(&spelling, words);
        report_die(EX_USAGE,
                   "nothing is pasted into a -c line, where a shell would parse it; the item is "
                   "\"$1\", and other placeholders follow the line: -c %s",
                   spelling.data);
    }
    if (bare)
        report_hint("{} stays as it is in a -c line, as `find -exec` needs; the item is \"$1\"");
    else if (!uses_arguments(line))
        report_hint("the -c line does not use the item, which is \"$1\" there");
}

/* The word that `program` runs as code, if the words from it on are like `sh -c CODE`. */
static char *const *find_code(char *const *program)
{
    const char *name = basename(*program);
    const bool takes_c = shell_is_named(name) || strncmp(name, "python", strlen("python")) == 0;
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
    AUTO_BUFFER struct buffer spelling = {0};
    json_auto_t *words = with_references(code, &(struct buffer){0}, false);
    const bool is_ours = strcmp(basename(shell), "sh") == 0;
    if (!is_ours) {
        json_array_insert_new(words, 1, json_string("{}"));
        json_array_insert_new(words, 1, json_string("_"));
    }
    job_append_words(&spelling, words);
    report_hint("%s would run the item as code; it stays text with %s -c %s", shell,
                is_ours ? "map" : shell, spelling.data);
}

static void check_code(const char *program, char *const *code)
{
    if (pastes_item(*code) && shell_is_named(program)) {
        warn_of_pasting(program, *code);
    } else if (pastes_item(*code)) {
        report_hint("%s would run the item as code; give {} as a word of its own, after the code",
                    program);
    } else if (shell_is_named(program) && !code[1] && !has_placeholder(*code) &&
               strstr(*code, "$1")) {
        report_hint("the item will be $0 for %s, not $1; put a word such as _ after the line",
                    program);
    }
}

/* The length of a {%}, {1.} or {2/} here; or of a {1} that `leads` a word, and so is no count in a
 * regular expression. */
static size_t measure_unknown_placeholder(const char *at, bool leads)
{
    if (strncmp(at, "{%}", 3) == 0)
        return 3;
    const size_t digits = strspn(at + 1, "0123456789");
    const size_t marks = strspn(at + 1 + digits, "./");
    if (digits == 0 || marks > 2 || at[1] == '0' || at[1 + digits + marks] != '}')
        return 0;
    return marks > 0 || leads ? digits + marks + 2 : 0;
}

/* `quoting` is NULL unless it is a shell line. False if it has warned. */
static bool check_unknown_placeholders(const char *word, const enum quoting *quoting)
{
    for (const char *at = word; (at = strchr(at, '{')); at++) {
        const bool leads = at == word || (quoting && quoting[at - word - 1] == QUOTING_NONE &&
                                          strchr(" \t\n<>\"'", at[-1]));
        const size_t length = measure_unknown_placeholder(at, leads);
        if (length) {
            report_hint("%.*s stays as it is: the input has no columns, and the item is %s",
                        (int)length, at, quoting ? "\"$1\"" : "{}");
            return false;
        }
    }
    return true;
}

static void check_words(const struct buffer *words)
{
    WORDS_FOREACH (word, words)
        if (strncmp(word, ":::", 3) == 0 && strlen(word) <= 5 && !word[strspn(word, ":+")])
            report_die(
                EX_USAGE,
                "map does not take %s, but reads its items from stdin: printf '%%s\\n' a b | "
                "poolctl map ...",
                word);
    WORDS_FOREACH (word, words)
        if (!check_unknown_placeholders(word, NULL))
            return;
}

static void check_option(const char *flag, const struct buffer *words)
{
    WORDS_FOREACH (word, words)
        if (has_placeholder(word))
            report_hint("placeholders stay as they are in %s; only the command's words take them",
                        flag);
}

void pattern_check(const struct job_spec *spec)
{
    const bool has_line = field_given(spec, JOB_COMMAND);
    check_words(has_line ? &spec->args : &spec->argv);
    if (has_line) {
        AUTO_FREE enum quoting *quoting = shell_line_quoting(spec->command.data);
        if (check_unknown_placeholders(spec->command.data, quoting) ||
            has_placeholder(spec->command.data))
            check_line(spec);
    }
    AUTO_FREE char **argv = buffer_vector(&spec->argv);
    for (char *const *word = argv; *word; word++)
        if (find_code(word))
            check_code(*word, find_code(word));
    check_option("--name", &spec->name);
    check_option("--env", &spec->env);
}
