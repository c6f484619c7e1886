/* Labelled values on stdout, one a line. Every value is escaped here. */
#pragma once

#include "client/io/terminal.h"
#include "common/field.h"

/* A title after a blank line. */
void details_heading(const char *title);
/* A value after its label, which is padded to `width`. An empty value prints nothing. */
void details_row(int width, const char *label, const char *colour, const char *format, ...)
    PRINTF_LIKE(4);
/* The same for a value that json_bytes() made. */
void details_bytes(int width, const char *label, const json_t *value);
/* The same for a sentence of the daemon's, whose times it shows in the local zone. */
void details_sentence(int width, const char *label, const char *sentence);

/* Appends the field's value in `object` as it is written in a flag; nothing if it is not set. */
void details_append_field(struct buffer *out, const struct field *field, const json_t *object);
/* A row of that, with the field's name as its label. */
void details_field(int width, const struct field *field, const json_t *object);
/* Such rows for a job or a schedule, but for its command, directory, pool, name and batch. */
void details_job_settings(int width, const json_t *job);
