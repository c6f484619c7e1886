#include "client/map/line_pattern.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/io/report.h"
#include "common/limits.h"
#include "common/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define VARIABLE "poold_"

void line_pattern_words(const struct line_pattern *line, const struct reference *reference,
                        struct buffer *words)
{
    shell_line_command_words(line->text, line->quoting,
                             (size_t)(reference->placeholder.text - line->text), words);
}

static bool is_for_another_program(const struct buffer *words,
                                   const struct placeholder *placeholder)
{
    static const char *const take_all[] = {"fd", "fdfind", "parallel", NULL};
    static const char *const take_bare[] = {"-exec", "-execdir", "-ok", "-okdir", "xargs", NULL};
    const char *program = basename(shell_line_program(words));
    WORDS_FOREACH (word, words)
        if ((placeholder->length == 2 && text_is_one_of(basename(word), take_bare)) ||
            (strcmp(word, "map") == 0 && strcmp(program, "poolctl") == 0))
            return true;
    return text_is_one_of(program, take_all);
}

/* What comes before the word, up to the spaces between them. */
static size_t length_before(const char *line, const struct reference *reference)
{
    size_t length = (size_t)(reference->word - line);
    while (length > 0 && strchr(" \t", line[length - 1]))
        length--;
    return length;
}

static bool follows(const char *line, const struct reference *reference, const char *text)
{
    const size_t before = length_before(line, reference), length = strlen(text);
    return before >= length && memcmp(line + before - length, text, length) == 0;
}

/* As an operand of -eq and its like, in a line that has a [[ before it. */
static bool is_compared(const char *line, const struct reference *reference)
{
    static const char *const operators[] = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"};
    const char *after = reference->word_end + strspn(reference->word_end, " \t");
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (follows(line, reference, operators[i]) || text_starts_with(after, operators[i]))
            return memmem(line, length_before(line, reference), "[[", 2) != NULL;
    return false;
}

static bool is_computed(const struct line_pattern *line, const struct reference *reference,
                        const struct buffer *words)
{
    const char *word = reference->word, *after_name = word + strspn(word, NAME_CHARACTERS);
    const char *close = strchr(reference->placeholder.text, ']');
    const bool in_index = *after_name == '[' && close && close < reference->word_end &&
                          (close[1] == '=' || text_starts_with(close, "]+="));
    return reference->quoting == QUOTING_ARITHMETIC || in_index ||
           strcmp(shell_line_program(words), "let") == 0 || is_compared(line->text, reference);
}

static struct reference read_reference(const struct line_pattern *line,
                                       struct placeholder placeholder)
{
    const char *text = line->text;
    size_t start = (size_t)(placeholder.text - text), end = start + placeholder.length;
    const bool among_braces = start > 0 && text[start - 1] == '{' && text[end] == '}';
    struct reference reference = {placeholder, .quoting = line->quoting[start]};
    while (start > 0 && !shell_line_breaks_at(text, line->quoting, start - 1))
        start--;
    while (!shell_line_breaks_at(text, line->quoting, end))
        end++;
    reference.word = text + start;
    reference.word_end = text + end;
    reference.is_assigned = reference.word[strspn(reference.word, NAME_CHARACTERS)] == '=';
    reference.is_duplicated = follows(text, &reference, ">&");
    reference.is_redirected = follows(text, &reference, ">") || follows(text, &reference, "<");
    AUTO_BUFFER struct buffer words = {0};
    line_pattern_words(line, &reference, &words);
    reference.is_foreign =
        among_braces || reference.quoting == QUOTING_INERT ||
        (!reference.is_redirected && is_for_another_program(&words, &placeholder));
    reference.is_number = is_computed(line, &reference, &words);
    return reference;
}

static bool may_change_parameters(const char *text)
{
    return strstr(text, "()") || strstr(text, "( )") || strstr(text, "function") ||
           strstr(text, "shift") || strstr(text, "set ");
}

struct line_pattern line_pattern_read(const char *text, const struct columns *columns)
{
    struct line_pattern line = {text, shell_line_quoting(text),
                                .by_variables = may_change_parameters(text)};
    struct placeholder found;
    for (const char *at = text; placeholder_next(columns, &at, &found);) {
        if (found.text > text && found.text[-1] == '$' &&
            line.quoting[found.text - 1 - text] != QUOTING_INERT) /* ${1} is the shell's own */
            continue;
        if (line.count == LIMIT_LINE_PLACEHOLDERS)
            report_die(EX_USAGE, "the -c line is past the limit of %d placeholders",
                       LIMIT_LINE_PLACEHOLDERS);
        line.references = xreallocarray(line.references, line.count + 1, sizeof *line.references);
        line.references[line.count] = read_reference(&line, found);
        line.ours += !line.references[line.count++].is_foreign;
    }
    return line;
}

struct filling {
    const struct line_pattern *line;
    struct values *values;
    struct buffer body, *args;
    size_t count; /* of the arguments */
    struct error *error;
};

static void refer_to(struct buffer *body, enum quoting quoting, const char *name)
{
    const char *single = quoting == QUOTING_SINGLE ? "'" : "";
    const char *quote = quoting == QUOTING_SINGLE || quoting == QUOTING_NONE ? "\"" : "";
    buffer_printf(body, "%s%s${%s}%s%s", single, quote, name, quote, single);
}

static bool put_value(struct filling *filling, const struct reference *reference, size_t index)
{
    const struct placeholder *placeholder = &reference->placeholder;
    if (placeholder->part == PART_NUMBER)
        placeholder_append(&filling->body, placeholder, filling->values, index);
    if (placeholder->part == PART_SLOT)
        refer_to(&filling->body, reference->quoting, "POOLD_SLOT");
    if (!placeholder_is_of_item(placeholder) ||
        placeholder_count(placeholder, filling->values) == 0)
        return true;
    const size_t before = filling->args->length;
    placeholder_append(filling->args, placeholder, filling->values, index);
    buffer_append(filling->args, "", 1);
    char name[sizeof VARIABLE + 20];
    snprintf(name, sizeof name, "%s%zu", filling->line->by_variables ? VARIABLE : "",
             ++filling->count);
    refer_to(&filling->body, reference->quoting, name);
    const char *value = filling->args->data + before, *digits = value + (*value == '-');
    return !reference->is_number || (*digits && !digits[strspn(digits, DIGITS)]) ||
           error_set(filling->error, ERROR_INVALID,
                     "the -c line computes with %.*s, and '%.200s' is not a whole number",
                     (int)placeholder->length, placeholder->text, value);
}

/* They stay one word in quotes, and in an assignment, after which the second would be run. */
static bool put_values(struct filling *filling, const struct reference *reference)
{
    const bool joins = reference->quoting == QUOTING_NONE && reference->is_assigned;
    for (size_t i = 0; i < placeholder_count(&reference->placeholder, filling->values); i++) {
        buffer_printf(&filling->body, "%s", i == 0 ? "" : joins ? "' '" : " ");
        if (!put_value(filling, reference, i))
            return false;
    }
    return true;
}

/* One word, with the references from `first` to `end`. */
static bool put_word(struct filling *filling, const struct reference *first,
                     const struct reference *end, size_t index)
{
    const char *plain = first->word;
    for (const struct reference *reference = first; reference < end; reference++) {
        if (reference->is_foreign)
            continue;
        buffer_append(&filling->body, plain, (size_t)(reference->placeholder.text - plain));
        plain = reference->placeholder.text + reference->placeholder.length;
        if (!(filling->values->repeats_words ? put_value(filling, reference, index)
                                             : put_values(filling, reference)))
            return false;
    }
    buffer_append(&filling->body, plain, (size_t)(first->word_end - plain));
    return true;
}

static bool put_repeats(struct filling *filling, const struct reference *first,
                        const struct reference *end)
{
    size_t count = 1;
    for (const struct reference *reference = end;
         filling->values->repeats_words && reference-- > first;)
        if (reference->placeholder.step && !reference->is_foreign)
            count = placeholder_count(&reference->placeholder, filling->values);
    for (size_t i = 0; i < count; i++) {
        buffer_append(&filling->body, " ", i > 0);
        if (!put_word(filling, first, end, i))
            return false;
    }
    return true;
}

bool line_pattern_fill(const struct line_pattern *line, struct values *values,
                       struct buffer *command, struct buffer *args, struct error *error)
{
    struct filling filling = {line, values, .args = args, .error = error};
    const char *plain = line->text;
    bool good = true;
    for (size_t first = 0, end = 0; good && first < line->count; first = end) {
        while (end < line->count && line->references[end].word < line->references[first].word_end)
            end++;
        buffer_append(&filling.body, plain, (size_t)(line->references[first].word - plain));
        plain = line->references[first].word_end;
        good = put_repeats(&filling, line->references + first, line->references + end);
    }
    for (size_t number = 1; line->by_variables && number <= filling.count; number++)
        buffer_printf(command, VARIABLE "%zu=${%zu}; ", number, number);
    if (line->by_variables && filling.count > 0)
        buffer_printf(command, "shift %zu; ", filling.count);
    buffer_printf(command, "%s%s", buffer_text(&filling.body), plain);
    buffer_free(&filling.body);
    return good && (command->length <= LIMIT_ITEM_BYTES ||
                    error_set(error, ERROR_TOO_LARGE,
                              "the -c line passes the limit of %d bytes; use -X, or \"$@\"",
                              LIMIT_ITEM_BYTES));
}

void line_pattern_free(struct line_pattern *line)
{
    free(line->quoting);
    free(line->references);
}
