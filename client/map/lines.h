/* The lines of a file, as they arrive: text, or with `exact` any bytes between NULs. */
#pragma once

#include "client/io/rows.h"
#include "common/error.h"

/* Why an input ended early. What came before is good. */
struct input_fault {
    int code; /* the exit code; 0 if there is no fault */
    struct error error;
};

/* Returns false. */
bool input_fault_set(struct input_fault *fault, int code, const char *format, ...) PRINTF_LIKE(3);

struct lines {
    int fd;
    bool exact;
    bool keeps_blanks;

    struct rows ready; /* one word each, and the line's number */
    bool ended;        /* no more will come */
    struct input_fault fault;
    struct buffer raw; /* the start of a line */
    long long count;
};

/* Reads once, which waits unless the file is readable. */
void lines_read(struct lines *lines);
void lines_free(struct lines *lines);
