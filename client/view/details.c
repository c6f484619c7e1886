#include "client/view/details.h"

#include <stdio.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/view/timestamp.h"
#include "common/text.h"

static void print_coloured(const char *colour, const char *text)
{
    if (colour && output_has_colour())
        printf("%s%s" COLOUR_RESET "\n", colour, text);
    else
        puts(text);
}

void details_heading(const char *title)
{
    putchar('\n');
    print_coloured(COLOUR_BOLD, title);
}

void details_row(int width, const char *label, const char *colour, const char *format, ...)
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

void details_bytes(int width, const char *label, const json_t *value)
{
    AUTO_BUFFER struct buffer bytes = json_to_buffer(value);
    details_row(width, label, NULL, "%s", buffer_text(&bytes));
}

void details_sentence(int width, const char *label, const char *sentence)
{
    AUTO_BUFFER struct buffer local = {0};
    timestamp_localize(&local, sentence);
    details_row(width, label, NULL, "%s", buffer_text(&local));
}
