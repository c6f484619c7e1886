#include "common/shell_line.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"

/* How far before a == the [ of its test is looked for. */
#define TEST_BYTES 100
#define WORD_BREAKS " \t\n;&|()<>"

static bool is_word_start(const char *line, const char *at)
{
    return at == line || strchr(WORD_BREAKS, at[-1]);
}

/* Where the inert text that begins here ends; `at` if none does. */
static const char *end_of_inert(const char *line, const char *at, bool document_follows)
{
    if (*at == '#' && is_word_start(line, at))
        return strchrnul(at, '\n');
    return *at == '\n' && document_follows ? strchr(at, '\0') : at;
}

enum quoting *shell_line_quoting(const char *line)
{
    enum quoting *quoting = xcalloc(strlen(line) + 1, sizeof *quoting);
    enum quoting now = QUOTING_NONE;
    bool document_follows = false;

    for (const char *at = line, *inert_until = line; *at; at++) {
        if (now == QUOTING_NONE && at >= inert_until)
            inert_until = end_of_inert(line, at, document_follows);
        quoting[at - line] = at < inert_until ? QUOTING_INERT : now;
        if (at < inert_until)
            continue;
        if (*at == '\\' && now != QUOTING_SINGLE)
            inert_until = at[1] ? at + 2 : at;
        else if (*at == '\'' && now != QUOTING_DOUBLE)
            now = now == QUOTING_NONE ? QUOTING_SINGLE : QUOTING_NONE;
        else if (*at == '"' && now != QUOTING_SINGLE)
            now = now == QUOTING_NONE ? QUOTING_DOUBLE : QUOTING_NONE;
        else if (now == QUOTING_NONE && text_starts_with(at, "<<"))
            document_follows = true;
    }
    quoting[strlen(line)] = now;
    return quoting;
}

static bool is_command_start(const char *line, const char *at)
{
    if (*at == ' ' || *at == '\t')
        return false;
    while (at > line && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == line || strchr("\n;&|(", at[-1]);
}

/* `for NAME; do` goes through them all, and a sourced file or eval may. */
static bool may_use_all(const char *at)
{
    if (!text_starts_with(at, "for "))
        return text_starts_with(at, "shift") || text_starts_with(at, "getopts ") ||
               text_starts_with(at, "eval ") || text_starts_with(at, ". ");
    at += strlen("for ");
    at += strcspn(at, WORD_BREAKS);
    return !text_starts_with(at, " in");
}

unsigned shell_line_parameters(const char *line)
{
    AUTO_FREE enum quoting *quoting = shell_line_quoting(line);
    /* Quoting is not tracked within "$(...)" or a here-document, so with those every $N counts. */
    const bool sure = !strstr(line, "\"$(") && !strstr(line, "<<");
    unsigned used = 0;

    for (const char *at = line; *at; at++) {
        if (sure && (quoting[at - line] == QUOTING_SINGLE || quoting[at - line] == QUOTING_INERT))
            continue;
        const char *name = *at == '$' ? at + 1 + strspn(at + 1, "{") : "";
        if (*name >= '1' && *name <= '9')
            used |= 1U << (*name - '0');
        else if ((*name && strchr("@*#", *name)) ||
                 (is_word_start(line, at) && is_command_start(line, at) && may_use_all(at)))
            used |= SHELL_ALL_PARAMETERS;
    }
    return used;
}

bool shell_line_may_supply_parameters(const char *line)
{
    return strstr(line, "()") || strstr(line, "set ") || strstr(line, ":-");
}

/* {a,b} or {1..9} */
static bool is_brace_expansion(const char *line, const char *at)
{
    const size_t length = *at == '{' ? strcspn(at + 1, "{}\"'" WORD_BREAKS) : 0;

    return length > 0 && at[length + 1] == '}' && (at == line || at[-1] != '$') &&
           (memchr(at + 1, ',', length) || memmem(at + 1, length, "..", 2));
}

static const struct bashism *bashism_at(const char *line, const char *at, enum quoting quoting)
{
    static const struct bashism random = {"$RANDOM", NULL}, braces = {"{a,b} or {1..9}", NULL};
    static const struct bashism equality = {"== ", "="};
    static const struct bashism operators[] = {
        {"&>", ">FILE 2>&1"}, {"|&", "2>&1 |"}, {"<<<", NULL},      {"<(", NULL},
        {">(", NULL},         {"$'", "printf"}, {"[[ ", "[ and ]"},
    };
    static const struct bashism commands[] = {{"source ", "a dot"}, {"echo -e ", "printf"}};

    if (text_starts_with(at, random.text) && (quoting == QUOTING_NONE || quoting == QUOTING_DOUBLE))
        return &random;
    if (quoting != QUOTING_NONE)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (text_starts_with(at, operators[i].text))
            return &operators[i];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_starts_with(at, commands[i].text) && is_command_start(line, at))
            return &commands[i];
    const size_t before = MIN((size_t)(at - line), TEST_BYTES);
    if (text_starts_with(at, equality.text) && memmem(at - before, before, "[ ", 2))
        return &equality;
    return is_brace_expansion(line, at) ? &braces : NULL;
}

const struct bashism *shell_line_bashism(const char *line)
{
    AUTO_FREE enum quoting *quoting = shell_line_quoting(line);
    const struct bashism *found = NULL;

    for (const char *at = line; *at && !found; at++)
        found = bashism_at(line, at, quoting[at - line]);
    return found;
}

bool shell_is_named(const char *program)
{
    static const char *const shells[] = {"sh", "dash", "bash", "zsh", "ksh", "ash", NULL};

    return text_is_one_of(basename(program), shells);
}

void shell_line_append_quoted(struct buffer *line, const char *word)
{
    bool quoted = !*word;

    for (const char *at = word; *at; at++)
        quoted |= isascii(*at) && !isalnum((unsigned char)*at) && !strchr("%+,-./:=@_", *at);
    buffer_append(line, "'", quoted);
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            buffer_append(line, "'\\'", 3);
        buffer_append(line, at, 1);
    }
    buffer_append(line, "'", quoted);
}
