#include "client/crontab/syntax.h"

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, CRONTAB_BLANKS);
}

static bool is_quote(char byte)
{
    return byte == '"' || byte == '\'';
}

/* Where the line's first word ends, which a name may be in quotes. */
static const char *end_of_name(const char *line)
{
    const char *closing = is_quote(*line) ? strchr(line + 1, *line) : NULL;
    return closing ? closing + 1 : line + strcspn(line, CRONTAB_BLANKS "=");
}

bool crontab_is_variable(const char *line)
{
    return *skip_blanks(end_of_name(line)) == '=';
}

bool crontab_read_variable(const char *line, struct buffer *word, struct error *error)
{
    const char *name_end = end_of_name(line), *value = skip_blanks(skip_blanks(name_end) + 1);
    const int quotes = is_quote(*line) && name_end > line + 1 && name_end[-1] == *line;
    const int name_length = (int)(name_end - line) - 2 * quotes;
    size_t length = strlen(value);
    while (length > 0 && strchr(CRONTAB_BLANKS, value[length - 1]))
        length--;
    if (name_length == 0 || memchr(line + quotes, '=', (size_t)name_length))
        return error_set(error, ERROR_INVALID, "a variable needs a name, and that has no =");
    if (is_quote(*value)) {
        if (strchr(value + 1, *value) != value + length - 1)
            return error_set(error, ERROR_INVALID,
                             "the value of %.*s begins with a quote, and so must end at the next "
                             "one; cron takes no comment after it either",
                             name_length < 80 ? name_length : 80, line + quotes);
        value++;
        length -= 2;
    }
    buffer_printf(word, "%.*s=%.*s", name_length, line + quotes, (int)length, value);
    return true;
}

const char *crontab_take_words(const char *line, size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count && *line; i++) {
        const size_t length = strcspn(line, CRONTAB_BLANKS);
        buffer_printf(out, "%s%.*s", i ? " " : "", (int)length, line);
        line = skip_blanks(line + length);
    }
    return line;
}

/* In the input only \% is an escape. It always ends with a newline. */
static void read_input(const char *at, struct buffer *input)
{
    for (; *at; at++) {
        const bool escaped = *at == '\\' && at[1] == '%';
        buffer_append(input, escaped ? ++at : *at == '%' ? "\n" : at, 1);
    }
    if (input->length > 0 && input->data[input->length - 1] != '\n')
        buffer_append(input, "\n", 1);
}

/* As in Debian's cron, \\ stands for one backslash too. */
bool crontab_split_command(const char *rest, struct buffer *command, struct buffer *input)
{
    for (; *rest && *rest != '%'; rest++) {
        rest += *rest == '\\' && (rest[1] == '%' || rest[1] == '\\');
        buffer_append(command, rest, 1);
    }
    if (*rest)
        read_input(rest + 1, input);
    return *rest != '\0';
}
