#include "client/view/sheet.h"

#include <stdio.h>

#include "client/output.h"
#include "client/view/moment.h"
#include "common/json.h"
#include "common/text.h"

static void print_coloured(const char *colour, const char *text)
{
    if (colour && output_has_colour())
        printf("%s%s" COLOUR_RESET "\n", colour, text);
    else
        puts(text);
}

void sheet_heading(const char *title)
{
    putchar('\n');
    print_coloured(COLOUR_BOLD, title);
}

void sheet_row(int width, const char *label, const char *colour, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0}, safe = {0};
    va_list values;
    va_start(values, format);
    buffer_vprintf(&text, format, values);
    va_end(values);
    if (text.length == 0)
        return;
    text_escape(&safe, text.data, text.length);
    printf("%-*s  ", width, label);
    print_coloured(colour, safe.data);
}

void sheet_bytes(int width, const char *label, const json_t *value)
{
    AUTO_BUFFER struct buffer bytes = {0};
    json_bytes_read(value, &bytes);
    sheet_row(width, label, NULL, "%s", buffer_text(&bytes));
}

void sheet_sentence(int width, const char *label, const char *sentence)
{
    AUTO_BUFFER struct buffer local = {0};
    moment_localize(&local, sentence);
    sheet_row(width, label, NULL, "%s", buffer_text(&local));
}
