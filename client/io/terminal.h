/* What a terminal can show: colours, and how much text fits. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

#include "common/buffer.h"

#define COLOUR_RESET "\033[0m"
#define COLOUR_BOLD "\033[1m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_CYAN "\033[36m"

/* Whether the descriptor is a terminal that can be drawn on, and whether in colour too. */
bool terminal_can_draw(int fd);
bool terminal_has_colour(int fd);
/* Its size now. If it has none, 24 rows of `default_columns`. */
struct winsize terminal_size(int fd, unsigned short default_columns);

/* Appends a line of a job's output as a terminal would leave it: without escape sequences, and
 * without what a carriage return drew over. It is yet to be escaped. */
void terminal_plain_line(struct buffer *out, const char *line, size_t length);

/* Appends old output without the sequences that a terminal answers, since their answers would reach
 * the program as keys, and without those that set the clipboard. */
void terminal_drop_queries(struct buffer *out, const char *data, size_t length);

/* Has libc read text as UTF-8, which text_escape() yields whatever the user's locale. */
void terminal_use_utf8(void);
/* After that: cuts escaped text that is wider than `cells`, and ends it with an ellipsis. Returns
 * the cells that it fills. */
size_t terminal_fit(struct buffer *text, size_t cells);

/* A bar that is one character high, for 0 <= value <= most. Only 0 is blank. */
const char *terminal_bar(int64_t value, int64_t most);
