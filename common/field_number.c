/* The field types that are held in an int64_t. */
#include "common/field_value.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/instant.h"
#include "common/json.h"
#include "common/text.h"

bool field_wrong_type(const json_t *value, const char *expected, struct error *error)
{
    static const char *const nouns[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number",  [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };

    return error_set(error, ERROR_INVALID, "expected %s, not %s", expected,
                     nouns[value ? json_typeof(value) : JSON_NULL]);
}

static int find_word(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (text_same_word(words[i], text))
            return i;
    return -1;
}

static bool means_unbounded(const struct field *field, const char *text)
{
    static const char *const words[] = {"none", "unbounded", "unlimited", "null", NULL};

    return field->unbounded && find_word(words, text) >= 0;
}

static bool parse_bool(const char *text, int64_t *number, struct error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", NULL};
    int index = find_word(words, text);

    *number = index % 2;
    return index >= 0 ||
           error_set(error, ERROR_INVALID, "\"%.80s\" is not a boolean; use true or false", text);
}

static bool parse_umask(const char *text, int64_t *number, struct error *error)
{
    *number = strtoll(text, NULL, 8);
    return (*text && !text[strspn(text, "01234567")] && *number <= 0777) ||
           error_set(error, ERROR_INVALID, "\"%.80s\" is not a umask; use octal, from 000 to 777",
                     text);
}

static bool parse_signal(const char *text, int64_t *number, struct error *error)
{
    int parsed = 0;
    const bool known = signal_parse(text, &parsed, error);

    *number = parsed;
    return known;
}

static const struct {
    const char *noun;
    int64_t max;
    /* NULL for the two whose parser needs the field. */
    bool (*parse)(const char *text, int64_t *number, struct error *error);
    struct short_text (*format)(int64_t number); /* NULL for plain digits */
} types[] = {
    [FIELD_BOOL] = {"true or false", .max = 1, parse_bool},
    [FIELD_INT] = {"a whole number", .max = INT64_MAX},
    [FIELD_DURATION] = {"seconds or a duration such as \"90s\"", .max = DURATION_MAX,
                        duration_parse, duration_format},
    [FIELD_TIME] = {"epoch seconds or an RFC 3339 time", .max = INSTANT_MAX, instant_parse,
                    time_format},
    [FIELD_SIZE] = {"a whole number of bytes or a size such as \"8GiB\"", .max = SIZE_MAX_BYTES,
                    size_parse, size_format},
    [FIELD_CHOICE] = {"a string", .max = INT64_MAX},
    [FIELD_UMASK] = {"a whole number or an octal string such as \"022\"", .max = 0777, parse_umask},
    [FIELD_SIGNAL] = {"a signal's name or number", .max = NSIG - 1, parse_signal},
    [FIELD_AMOUNT] = {"a number", .max = AMOUNT_MAX, amount_parse, amount_format},
    [FIELD_RATE] = {"a rate such as \"10/s\"", .max = RATE_MAX, rate_parse, rate_format},
};

static int64_t largest(const struct field *field)
{
    return field->max != 0 ? field->max : types[field->type].max;
}

static int64_t smallest(const struct field *field)
{
    return field->type == FIELD_SIGNAL ? 1 : field->min;
}

static struct short_text bound_format(const struct field *field, int64_t bound)
{
    struct short_text out;

    if (types[field->type].format)
        return types[field->type].format(bound);
    snprintf(out.text, sizeof out.text, "%" PRId64, bound);
    return out;
}

static bool in_range(const struct field *field, int64_t number)
{
    return number >= smallest(field) && number <= largest(field);
}

/* Follows the error's message with what is allowed. */
static bool advise_range(const struct field *field, struct error *error)
{
    return error_set(error, ERROR_INVALID, "%s; use %s to %s%s", error->message,
                     bound_format(field, smallest(field)).text,
                     bound_format(field, largest(field)).text,
                     field->unbounded ? ", or none for no limit" : "");
}

static bool out_of_range(const struct field *field, const char *text, struct error *error)
{
    error_set(error, ERROR_INVALID, "%.80s is out of range", text);
    return advise_range(field, error);
}

static bool parse_int(const struct field *field, const char *text, int64_t *number,
                      struct error *error)
{
    char *end;

    errno = 0;
    *number = strtoll(text, &end, 10);
    bool overflow = errno == ERANGE;

    if (end != text && *end == '.' && end[1] == '0')
        end += 1 + strspn(end + 1, "0");
    if (end == text || *end) {
        error_set(error, ERROR_INVALID, "\"%.80s\" is not a whole number", text);
        return advise_range(field, error);
    }
    return !overflow || out_of_range(field, text, error);
}

static int find_java_class(const struct field *field, const char *text)
{
    static const char *const qualifiers[] = {"java.util.concurrent.", "ThreadPoolExecutor."};

    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (strncasecmp(text, qualifiers[i], strlen(qualifiers[i])) == 0)
            text += strlen(qualifiers[i]);
    for (const struct field_alias *alias = field->aliases; alias && alias->name; alias++)
        if (text_same_word(alias->name, text))
            return alias->choice;
    return -1;
}

static bool parse_choice(const struct field *field, const char *text, int64_t *number,
                         struct error *error)
{
    *number = find_word(field->choices, text);
    if (*number < 0)
        *number = find_java_class(field, text);
    if (*number >= 0)
        return true;

    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer list = {0};

    for (const char *const *choice = field->choices; *choice; choice++)
        buffer_append_word(&words, *choice);
    text_list(&list, &words);
    return error_set(error, ERROR_INVALID, "\"%.80s\" is not a choice; use %s", text,
                     buffer_text(&list));
}

static bool parse(const struct field *field, const char *text, int64_t *number, struct error *error)
{
    if (field->type == FIELD_INT)
        return parse_int(field, text, number, error);
    if (field->type == FIELD_CHOICE)
        return parse_choice(field, text, number, error);
    return types[field->type].parse(text, number, error);
}

bool field_number_from_text(const struct field *field, const char *text, int64_t *number,
                            struct error *error)
{
    int64_t parsed = UNBOUNDED;

    if (field->automatic && text_same_word(text, "auto")) {
        parsed = AUTOMATIC;
    } else if (!means_unbounded(field, text)) {
        if (!parse(field, text, &parsed, error))
            return false;
        if (!in_range(field, parsed))
            return out_of_range(field, text, error);
        if (field->check && !field->check(parsed, error))
            return false;
    }
    *number = parsed;
    return true;
}

static bool from_json_number(const struct field *field, const json_t *value, int64_t *number,
                             struct error *error)
{
    bool in_thousandths =
        field->type == FIELD_DURATION || field->type == FIELD_TIME || field->type == FIELD_AMOUNT;
    double real = json_number_value(value) * (in_thousandths ? 1000 : 1);
    bool fits = real > -0x1p63 && real < 0x1p63; /* false for NaN */
    int64_t parsed = 0;
    struct short_text shown;

    if (json_is_integer(value) && !in_thousandths) {
        parsed = json_integer_value(value);
        fits = true;
    } else if (fits && in_thousandths) {
        parsed = real < 0 ? -1 : units_round(real);
    } else if (fits) {
        parsed = (int64_t)real;
        if ((double)parsed < real || (double)parsed > real)
            return error_set(error, ERROR_INVALID, "%.15g is not a whole number", real);
    }
    if (fits && in_range(field, parsed)) {
        if (field->check && !field->check(parsed, error))
            return false;
        *number = parsed;
        return true;
    }
    if (json_is_integer(value))
        snprintf(shown.text, sizeof shown.text, "%lld", json_integer_value(value));
    else
        snprintf(shown.text, sizeof shown.text, "%.15g", json_number_value(value));
    return out_of_range(field, shown.text, error);
}

bool field_number_from_json(const struct field *field, const json_t *value, int64_t *number,
                            struct error *error)
{
    const char *text = json_string_value(value);

    if (json_is_null(value) && field->unbounded) {
        *number = UNBOUNDED;
        return true;
    }
    if (json_is_boolean(value) && field->type == FIELD_BOOL) {
        *number = json_is_true(value);
        return true;
    }
    if (json_is_number(value) && field->type != FIELD_BOOL && field->type != FIELD_CHOICE &&
        field->type != FIELD_RATE)
        return from_json_number(field, value, number, error);
    if (!text || field->type == FIELD_BOOL ||
        (field->type == FIELD_INT && !means_unbounded(field, text)))
        return field_wrong_type(value, types[field->type].noun, error);
    if (strlen(text) != json_string_length(value))
        return error_set(error, ERROR_INVALID, "cannot hold a NUL byte");
    return field_number_from_text(field, text, number, error);
}

json_t *field_number_to_json(const struct field *field, int64_t number)
{
    if (field->automatic && number == AUTOMATIC)
        return json_string_nocheck("auto");
    switch (field->type) {
    case FIELD_BOOL:
        return json_boolean(number);
    case FIELD_DURATION:
    case FIELD_AMOUNT:
        return json_seconds(number);
    case FIELD_RATE:
        return number == UNBOUNDED ? json_null() : json_string_nocheck(rate_format(number).text);
    case FIELD_TIME:
        return json_string_nocheck(time_format(number).text);
    case FIELD_CHOICE:
        return json_string_nocheck(field->choices[number]);
    default:
        return field->unbounded && number == UNBOUNDED ? json_null() : json_integer(number);
    }
}
