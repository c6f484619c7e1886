/* Splitting lines into cells: at a plain separator, or as CSV. Spaces around a cell are dropped. */
#pragma once

#include "client/map/lines.h"

struct splitter;

/* With `csv`, only the separator's first byte counts. */
struct splitter *splitter_new(const char *separator, bool csv);
/* Adds to `rows` each row that the line ends, with the number of the line where it began. */
bool splitter_take(struct splitter *splitter, const struct row *line, struct rows *rows,
                   struct input_fault *fault);
/* At the end of the input. */
bool splitter_check_end(const struct splitter *splitter, struct input_fault *fault);
void splitter_free(struct splitter *splitter);
