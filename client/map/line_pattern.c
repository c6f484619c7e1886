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
    static const char *const take_all[] = {"fd", "fdfind", "parallel", "map", NULL};
    static const char *const take_bare[] = {"-exec", "-execdir", "-ok", "-okdir", "xargs", NULL};
    WORDS_FOREACH (word, words)
        if (word + strlen(word) + 1 < words->data + words->length &&
            (text_is_one_of(basename(word), take_all) ||
             (placeholder->length == 2 && text_is_one_of(basename(word), take_bare))))
            return true;
    return false;
}

/* Whether a [[ that is open there compares numbers. */
static bool is_in_comparison(const char *line, const char *at)
{
    static const char *const operators[] = {" -eq ", " -ne ", " -lt ", " -le ", " -gt ", " -ge "};
    for (const char *open = line; (open = strstr(open, "[[ ")) && open < at; open++) {
        const char *close = strstr(open, " ]]");
        for (size_t i = 0; close && close > at && i < COUNT_OF(operators); i++)
            if (memmem(open, (size_t)(close - open), operators[i], strlen(operators[i])))
                return true;
    }
    return false;
}

static bool is_computed(const struct line_pattern *line, const struct reference *reference,
                        const struct buffer *words)
{
    const char *word = reference->word, *after_name = word + strspn(word, NAME_CHARACTERS);
    const char *assigned = memmem(word, (size_t)(reference->word_end - word), "]=", 2);
    const bool in_index = after_name > word && *after_name == '[' && assigned &&
                          assigned > reference->placeholder.text;
    WORDS_FOREACH (before, words)
        if (strcmp(before, "let") == 0)
            return true;
    return reference->quoting == QUOTING_ARITHMETIC || in_index ||
           is_in_comparison(line->text, reference->placeholder.text);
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
    AUTO_BUFFER struct buffer words = {0};
    line_pattern_words(line, &reference, &words);
    reference.is_foreign = among_braces || reference.quoting == QUOTING_INERT ||
                           is_for_another_program(&words, &placeholder);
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
    WORDS_FOREACH (word, args)
        filling.count++;
    const size_t given = filling.count;
    const char *plain = line->text;
    bool good = true;
    for (size_t first = 0, end = 0; good && first < line->count; first = end) {
        while (end < line->count && line->references[end].word < line->references[first].word_end)
            end++;
        buffer_append(&filling.body, plain, (size_t)(line->references[first].word - plain));
        plain = line->references[first].word_end;
        good = put_repeats(&filling, line->references + first, line->references + end);
    }
    for (size_t number = given + 1; line->by_variables && number <= filling.count; number++)
        buffer_printf(command, VARIABLE "%zu=${%zu}; ", number, number);
    buffer_printf(command, "%s%s", buffer_text(&filling.body), plain);
    buffer_free(&filling.body);
    return good;
}

void line_pattern_free(struct line_pattern *line)
{
    free(line->quoting);
    free(line->references);
}
