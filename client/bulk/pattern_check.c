#include "client/bulk/pattern_check.h"

#include <ctype.h>
#include <string.h>
#include <sysexits.h>

#include "client/bulk/pattern.h"
#include "client/job.h"
#include "client/report.h"
#include "common/json.h"
#include "common/shell_line.h"
#include "common/text.h"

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

/* Programs that have placeholders of their own. */
static bool names_filler(const char *text)
{
    return strstr(text, "find ") || strstr(text, "xargs") || strstr(text, "fd ") ||
           strstr(text, "parallel");
}

/* Whether a {} is part of a file's name, as in {}.bak or old/{}. */
static bool is_in_name(const char *line, const char *at, enum quoting quoting)
{
    const bool joined = (at > line && (isalnum((unsigned char)at[-1]) || strchr("/_-.", at[-1]))) ||
                        (at[2] && (isalnum((unsigned char)at[2]) || strchr("/_-.", at[2])));
    return joined && quoting != QUOTING_SINGLE;
}

static noreturn void refuse_line(const struct job_spec *spec, bool keeps_bare)
{
    if (strcmp(spec->command.data, "{}") == 0)
        report_die(EX_USAGE, "nothing is pasted into a -c line, where the item is \"$1\"; to run "
                             "each item as a shell line: map sh -c {}");
    AUTO_BUFFER struct buffer spelling = {0};
    json_auto_t *words = with_references(spec->command.data, &spec->args, keeps_bare);
    job_append_words(&spelling, words);
    report_die(EX_USAGE,
               "nothing is pasted into a -c line, where a shell would parse it; the item is "
               "\"$1\", and other placeholders follow the line: -c %s",
               spelling.data);
}

static void check_line(const struct job_spec *spec, const enum quoting *quoting)
{
    const char *line = buffer_text(&spec->command), *at = line;
    const unsigned used = shell_line_parameters(line);
    const bool has_item = strstr(line, "$1") || strstr(line, "${1") ||
                          ((used & SHELL_ALL_PARAMETERS) && names_filler(line));
    bool bare = false, in_name = false, other = false;
    for (size_t length; (length = find_in_line(line, &at)); at += length) {
        *(at[1] == '}' ? &bare : &other) = true;
        in_name |= at[1] == '}' && is_in_name(line, at, quoting[at - line]);
    }
    in_name = in_name && !names_filler(line);
    if (other || in_name || (bare && !has_item))
        refuse_line(spec, has_item && !in_name);
    if (bare)
        report_hint("{} stays as it is in a -c line, as `find -exec` needs; the item is \"$1\"");
    else if (!used && spec->args.length == 0)
        report_hint("the -c line does not use the item, which is \"$1\" there");
}

/* The words after the line are $2 and on. Counting from $1 would make the item its own target. */
static void check_positions(const struct job_spec *spec)
{
    const unsigned used = shell_line_parameters(spec->command.data);
    unsigned last = 1;
    const char *last_word = "";
    bool repeats_item = false;
    WORDS_FOREACH (word, &spec->args) {
        repeats_item |= strcmp(last_word, "{}") == 0;
        last_word = word;
        last++;
    }
    if ((used & SHELL_ALL_PARAMETERS) || last > 9 || used >> last == 1)
        return;
    if (used >> last && !strstr(spec->command.data, "()") && !strstr(spec->command.data, "set "))
        report_hint("the line uses a parameter past $%u, which is its last", last);
    else if (used >> last == 0 && (repeats_item || strncmp(last_word, "--", 2) == 0))
        report_die(EX_USAGE, "'%s' is $%u, which the line does not use: %s", last_word, last,
                   repeats_item
                       ? "the item is $1 already, and the words after the line are $2 and on"
                       : "map's own options come before the line's words");
}

/* The word that `program` runs as code, if the words from it on are like `sh -c CODE`. */
static char *const *find_code(char *const *program)
{
    const char *name = basename(*program);
    const bool takes_c = shell_is_named(name) || strcmp(name, "su") == 0 ||
                         strncmp(name, "python", strlen("python")) == 0;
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

/* The length of one of GNU parallel's that is nobody's plain text: {1.}, {..}, {%.c}, {= =}. */
static size_t measure_foreign(const char *at)
{
    const char *close = strchr(at, '}');
    const size_t digits = strspn(at + 1, "0123456789"), marks = strspn(at + 1 + digits, "./+");
    const char *ours = at;
    if (!close)
        return 0;
    const bool foreign = (marks > 0 && at + 1 + digits + marks == close) ||
                         strncmp(at, "{%.", 3) == 0 || (at[1] == '=' && close[-1] == '=');
    return foreign && !(pattern_find(&ours) && ours == at) ? (size_t)(close - at) + 1 : 0;
}

/* The length of {%}; or of a {1} that `leads` a name, and so is no count in a regular expression.
 */
static size_t measure_doubtful(const char *at, bool leads)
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
        if ((at == word || at[-1] != '$') && measure_foreign(at))
            report_die(EX_USAGE,
                       "map has no placeholder %.*s, so every job would get that very "
                       "text; it has {} {.} {/} {//} {/.} {#}",
                       (int)measure_foreign(at), at);
        if (measure_doubtful(at, leads)) {
            report_hint("%.*s stays as it is: the input has no columns, and the item is %s",
                        (int)measure_doubtful(at, leads), at, item);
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
        if (text_is_one_of(word, sources))
            report_die(
                EX_USAGE,
                "map does not take %s, but reads its items from stdin: printf '%%s\\n' a b | "
                "poolctl map ...",
                word);
    }
    WORDS_FOREACH (word, words) {
        checking = checking && !strstr(word, "parallel") && check_unknown_placeholders(word, NULL);
        if (has_placeholder(last) &&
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
        if (has_placeholder(word) && (plain > 2 || strchr(word, ' '))) {
            report_hint("ssh hands its words to a shell, which would run the item as code");
            return;
        }
        plain = *word == '-' ? plain - (plain > 0) : plain + 1;
    }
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
    if (has_line)
        check_positions(spec);
    check_words(has_line ? &spec->args : &spec->argv);
    if (has_line) {
        const char *line = spec->command.data;
        AUTO_FREE enum quoting *quoting = shell_line_quoting(line);
        if (strstr(line, "parallel") || check_unknown_placeholders(line, quoting) ||
            has_placeholder(line))
            check_line(spec, quoting);
    }
    if (strcmp(basename(buffer_text(&spec->argv)), "ssh") == 0)
        check_remote(&spec->argv);
    AUTO_FREE char **argv = buffer_vector(&spec->argv);
    for (char *const *word = argv; *word; word++)
        if (find_code(word))
            check_code(*word, find_code(word));
    check_option("--name", &spec->name);
    check_option("--env", &spec->env);
}
