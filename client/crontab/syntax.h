/* The parts of one line of a crontab. Each line is without its end and its leading blanks. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

#define CRONTAB_BLANKS " \t"

/* Whether the line sets a variable. */
bool crontab_is_variable(const char *line);
/* Sets `word` to NAME=VALUE. */
bool crontab_read_variable(const char *line, struct buffer *word, struct error *error);
/* Appends so many words to `out`, a space between them, and returns what follows. */
const char *crontab_take_words(const char *line, size_t count, struct buffer *out);
/* Parts the rest of a line at its first bare %. Returns whether it has one. */
bool crontab_split_command(const char *rest, struct buffer *command, struct buffer *input);
