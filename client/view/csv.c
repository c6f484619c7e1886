#include "client/view/csv.h"

#include <csv.h>
#include <stdio.h>

#include "client/io/json.h"
#include "client/io/library.h"
#include "common/text.h"

/* Some spreadsheets trim a cell first, and some take the full-width signs too. */
static bool is_like_formula(const char *text)
{
    static const char *const signs[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
    text += strspn(text, " \n");
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (text_starts_with(text, signs[i]))
            return true;
    return false;
}

static void print_text(const json_t *value)
{
    static __typeof__(csv_fwrite) *print_quoted;
    AUTO_BUFFER struct buffer bytes = json_to_buffer(value), cell = {0};
    buffer_set_text(&cell, "'");
    for (const char *line = buffer_text(&bytes), *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        text_escape(&cell, line, (size_t)(end - line));
        buffer_append(&cell, end, *end != '\0');
    }
    const size_t unmarked = !is_like_formula(cell.data + 1);
    print_quoted = print_quoted ? print_quoted : CSV_FUNCTION(csv_fwrite);
    print_quoted(stdout, cell.data + unmarked, cell.length - unmarked);
}

void csv_print_cell(const json_t *value, bool ends_row)
{
    if (json_is_integer(value))
        printf("%lld", json_integer_value(value));
    else if (json_is_real(value))
        printf("%.15g", json_real_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "true" : "false", stdout);
    else if (value && !json_is_null(value))
        print_text(value);
    putchar(ends_row ? '\n' : ',');
}
