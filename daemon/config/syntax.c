#include "daemon/config/syntax.h"

#include <stdbool.h>

#include "common/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"

struct place syntax_place(yaml_mark_t mark)
{
    return (struct place){mark.line + 1, mark.column + 1};
}

/* libyaml gives an encoding error only a byte offset. */
static struct place place_of_offset(const unsigned char *bytes, size_t offset,
                                    yaml_encoding_t encoding)
{
    bool big = encoding == YAML_UTF16BE_ENCODING, wide = big || encoding == YAML_UTF16LE_ENCODING;
    size_t width = wide ? 2 : 1;
    size_t at = wide ? 2 : text_bom_length((const char *)bytes, offset);
    struct place place = {1, 1};

    for (; at + width <= offset; at += width) {
        int unit = wide ? bytes[at + !big] << 8 | bytes[at + big] : bytes[at];

        if (unit == '\n')
            place = (struct place){place.line + 1, 1};
        else if (wide || (unit & 0xc0) != 0x80)
            place.column++;
    }
    return place;
}

static void explain_encoding(const yaml_parser_t *parser, const char *text, size_t length,
                             struct problems *errors)
{
    size_t offset = parser->problem_offset < length ? parser->problem_offset : length;
    struct place place = place_of_offset((const unsigned char *)text, offset, parser->encoding);

    if (strstr(parser->problem, "control characters"))
        problems_add(
            errors, place,
            "control character U+%04X is not allowed; remove it, or save the file as UTF-8",
            (unsigned)parser->problem_value);
    else
        problems_add(errors, place, "the text is not valid %s; save the file as UTF-8",
                     parser->encoding == YAML_UTF8_ENCODING ? "UTF-8" : "UTF-16");
}

/* The character that the scanner stopped at, whatever the file's encoding. */
static int next_character(const yaml_parser_t *parser)
{
    return parser->error == YAML_SCANNER_ERROR && parser->unread > 0 ? *parser->buffer.pointer : 0;
}

void syntax_explain(const yaml_parser_t *parser, const char *text, size_t length,
                    struct problems *errors)
{
    if (parser->error == YAML_MEMORY_ERROR)
        xcheck(NULL);
    if (parser->error == YAML_READER_ERROR) {
        explain_encoding(parser, text, length, errors);
        return;
    }

    const char *problem = parser->problem, *context = parser->context ? parser->context : "";
    struct place place = syntax_place(parser->problem_mark);
    struct place start = syntax_place(parser->context_mark);
    bool bad_start = strstr(problem, "cannot start any token") != NULL;

    if (strstr(problem, "tab character") || (bad_start && next_character(parser) == '\t'))
        problems_add(errors, place, "YAML does not allow a tab here; indent with spaces");
    else if (bad_start)
        problems_add(errors, place, "a value that starts with %c needs quotes",
                     next_character(parser));
    else if (strstr(context, "scanning an alias"))
        problems_add(errors, start,
                     "a value that starts with * needs quotes, as in \"*/5 * * * *\"");
    else if (strstr(context, "quoted scalar") && strstr(problem, "found unexpected"))
        problems_add(errors, start, "this quote is never closed");
    else if (strstr(problem, "escape character"))
        problems_add(errors, place, "unknown escape; write \\\\, or use single quotes");
    else if (strstr(problem, "mapping values are not allowed"))
        problems_add(errors, place,
                     "unexpected \":\"; check the indentation and the colon of the line above, or "
                     "quote a value that holds \": \"");
    else if (strstr(problem, "expected ':'"))
        problems_add(errors, start, "expected \"key: value\", with a space after the colon");
    else if (strstr(context, "block mapping"))
        problems_add(errors, place,
                     "expected a key in line with the one at %zu:%zu; check the indentation, or "
                     "quote the whole value",
                     start.line, start.column);
    else if (*context)
        problems_add(errors, place, "%s, %s that starts at %zu:%zu", problem, context, start.line,
                     start.column);
    else
        problems_add(errors, place, "%s", problem);
}

void syntax_check_scalar(const yaml_event_t *event, struct problems *errors)
{
    const char *text = (const char *)event->data.scalar.value;

    /* Text pasted from a web page has these for blanks, and YAML takes them for letters. */
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (strncmp(text, NO_BREAK_SPACE, 2) == 0 || strstr(text, ":" NO_BREAK_SPACE)))
        problems_add(errors, syntax_place(event->start_mark),
                     "this holds a no-break space (U+00A0); use an ordinary space");
}
