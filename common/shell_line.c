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

/* What is open: a stack of the quoting that each construct has within it. */
struct lexer {
    const char *line;
    enum quoting *quoting, *open;
    size_t depth;
    size_t braces; /* the depth of the outermost open ${, or 0 */
    bool document_follows;
};

static const char *mark(const struct lexer *lexer, const char *from, const char *to,
                        enum quoting quoting)
{
    for (; from < to; from++)
        lexer->quoting[from - lexer->line] = quoting;
    return to;
}

static const char *give_up(struct lexer *lexer, const char *at)
{
    lexer->open[lexer->depth] = QUOTING_UNSURE;
    return mark(lexer, at, strchr(at, '\0'), QUOTING_UNSURE);
}

/* Takes `length` bytes that open `count` levels. */
static const char *enter(struct lexer *lexer, const char *at, size_t length, size_t count,
                         enum quoting inner)
{
    mark(lexer, at + 1, at + length, lexer->quoting[at - lexer->line]);
    for (; count > 0; count--)
        lexer->open[++lexer->depth] = inner;
    if (inner == QUOTING_UNSURE && !lexer->braces)
        lexer->braces = lexer->depth;
    return at + length;
}

static const char *leave(struct lexer *lexer, const char *at)
{
    if (lexer->braces == lexer->depth)
        lexer->braces = 0;
    lexer->depth -= lexer->depth > 0;
    return at + 1;
}

/* Backquotes or $' '. Shells differ on where one ends that has its own quote escaped. */
static const char *skip_quoted(struct lexer *lexer, const char *at, const char *quote)
{
    const char *end = strchr(quote + 1, *quote);
    return end && end[-1] != '\\' ? mark(lexer, at + 1, end + 1, QUOTING_UNSURE)
                                  : give_up(lexer, at + 1);
}

/* What counts outside single quotes. NULL if the byte begins nothing. */
static const char *take_expansion(struct lexer *lexer, const char *at)
{
    if (*at == '\\' && at[1])
        return mark(lexer, at + 1, at + 2, lexer->braces ? QUOTING_UNSURE : QUOTING_INERT);
    if (*at == '`')
        return skip_quoted(lexer, at, at);
    if (text_starts_with(at, "$(("))
        return enter(lexer, at, 3, 2, QUOTING_ARITHMETIC);
    if (text_starts_with(at, "$("))
        return enter(lexer, at, 2, 1, QUOTING_NONE);
    if (text_starts_with(at, "${"))
        return enter(lexer, at, 2, 1, QUOTING_UNSURE);
    return text_starts_with(at, "$[") ? give_up(lexer, at + 1) : NULL;
}

/* The patterns of a `case` have a ) that closes nothing. */
static const char *take_unquoted(struct lexer *lexer, const char *at)
{
    const bool starts_word = is_word_start(lexer->line, at);
    if (*at == '#' && starts_word)
        return mark(lexer, at, strchrnul(at, '\n'), QUOTING_INERT);
    if ((*at == '\n' && lexer->document_follows) ||
        (lexer->depth > 0 && starts_word && text_starts_with(at, "case ")))
        return give_up(lexer, at);
    if (text_starts_with(at, "$'"))
        return skip_quoted(lexer, at, at + 1);
    if (*at == '\'' || *at == '"')
        return enter(lexer, at, 1, 1, *at == '"' ? QUOTING_DOUBLE : QUOTING_SINGLE);
    if (text_starts_with(at, "(("))
        return enter(lexer, at, 2, 2, QUOTING_ARITHMETIC);
    if (*at == '(' || *at == ')')
        return *at == '(' ? enter(lexer, at, 1, 1, QUOTING_NONE) : leave(lexer, at);
    if (text_starts_with(at, "<<<"))
        return enter(lexer, at, 3, 0, QUOTING_NONE);
    lexer->document_follows |= text_starts_with(at, "<<");
    return at + 1;
}

/* Returns the first byte that it has not marked. */
static const char *take(struct lexer *lexer, const char *at)
{
    static const char closers[] = {[QUOTING_SINGLE] = '\'',
                                   [QUOTING_DOUBLE] = '"',
                                   [QUOTING_ARITHMETIC] = ')',
                                   [QUOTING_UNSURE] = '}'};
    const enum quoting now = lexer->open[lexer->depth];
    mark(lexer, at, at + 1, lexer->braces ? QUOTING_UNSURE : now);
    if (*at == closers[now])
        return leave(lexer, at);
    const char *next = now == QUOTING_SINGLE ? at + 1 : take_expansion(lexer, at);
    if (next || now == QUOTING_NONE)
        return next ? next : take_unquoted(lexer, at);
    if (now == QUOTING_ARITHMETIC && *at == '(')
        return enter(lexer, at, 1, 1, now);
    if (now == QUOTING_UNSURE && *at == '"')
        return enter(lexer, at, 1, 1, QUOTING_DOUBLE);
    return now != QUOTING_DOUBLE && *at == '\'' ? give_up(lexer, at) : at + 1;
}

enum quoting *shell_line_quoting(const char *line)
{
    const size_t length = strlen(line);
    AUTO_FREE enum quoting *open = xcalloc(length + 1, sizeof *open);
    struct lexer lexer = {line, xcalloc(length + 1, sizeof *open), .open = open};

    for (const char *at = line; *at;)
        at = take(&lexer, at);
    lexer.quoting[length] = open[lexer.depth];
    return lexer.quoting;
}

bool shell_line_breaks_at(const char *line, const enum quoting *quoting, size_t index)
{
    return !line[index] || (quoting[index] == QUOTING_NONE && strchr(WORD_BREAKS, line[index]));
}

/* The & of 2>&1 ends no command. */
bool shell_line_ends_command(const char *line, const enum quoting *quoting, size_t index)
{
    return quoting[index] == QUOTING_NONE && strchr(";&|()\n", line[index]) &&
           (index == 0 || line[index - 1] != '>');
}

/* Where the $( ) or <( ) begins whose ) is at that index; the index itself if it closes no such. */
static size_t find_substitution(const char *line, const enum quoting *quoting, size_t close)
{
    size_t depth = 0;

    for (size_t at = close + 1; at-- > 1;) {
        depth += line[at] == ')' && quoting[at] == QUOTING_NONE;
        if (depth == 0)
            break;
        if (line[at] == '(' && line[at + 1] != '(' && quoting[at + 1] == QUOTING_NONE &&
            --depth == 0)
            return strchr("$<>", line[at - 1]) ? at - 1 : close;
    }
    return close;
}

void shell_line_command_words(const char *line, const enum quoting *quoting, size_t index,
                              struct buffer *words)
{
    const size_t size = (strlen(line) + 1) * sizeof *quoting;
    AUTO_FREE enum quoting *outer = memcpy(xcalloc(size, 1), quoting, size);
    size_t at = index;

    for (; at > 0; at--) {
        for (size_t start = find_substitution(line, outer, at - 1), end = at;
             start + 1 < at && end > start;)
            outer[--end] = QUOTING_INERT;
        if (shell_line_ends_command(line, outer, at - 1))
            break;
    }
    for (size_t end = at; at <= index; at = ++end) {
        while (!shell_line_breaks_at(line, outer, end))
            end++;
        const size_t before = words->length;
        for (; at < end; at++)
            buffer_append(words, line + at, !strchr("'\"\\", line[at]));
        buffer_append(words, "", words->length > before);
    }
}

const char *shell_line_program(const struct buffer *words)
{
    static const char *const leading[] = {
        "if",      "then",    "else", "elif", "do",   "while", "until", "!",       "{", "time",
        "command", "builtin", "exec", "env",  "nice", "nohup", "sudo",  "timeout", NULL};

    WORDS_FOREACH (word, words)
        if (!text_is_one_of(word, leading) && !strchr(word, '=') && *word != '-' &&
            !isdigit((unsigned char)*word))
            return word;
    return "";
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
    unsigned used = 0;

    for (const char *at = line; *at; at++) {
        if (quoting[at - line] == QUOTING_SINGLE || quoting[at - line] == QUOTING_INERT)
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
