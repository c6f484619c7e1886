/* The last line of a stream that is not blank, cut to a length that suits a reason. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zeroed is empty. */
struct last_line {
    char text[256];
    size_t length;
    bool continues; /* the next byte belongs to this line */
};

void last_line_feed(struct last_line *line, const char *data, size_t length);
