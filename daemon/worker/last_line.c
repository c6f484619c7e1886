#include "daemon/worker/last_line.h"

#include <ctype.h>

void last_line_feed(struct last_line *line, const char *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (data[i] == '\n' || data[i] == '\r' || data[i] == '\0') {
            line->continues = false;
            continue;
        }
        if (!line->continues) {
            if (isspace((unsigned char)data[i]))
                continue;
            line->continues = true;
            line->length = 0;
        }
        if (line->length < sizeof line->text - 1)
            line->text[line->length++] = data[i];
    }
    line->text[line->length] = '\0';
}
