/* What an unknown word may have meant. A wrong guess is worse than none, so these give NULL unless
 * it is a likely typo, or what another tool calls the same thing. */
#pragma once

#include "common/buffer.h"

/* `known` are the first words of the commands, or the subcommands of `parent`. */
const char *suggest_command(const char *parent, const char *word, const struct buffer *known);
/* `word` has its dashes; `known`, the command's long options, and the result have none. */
const char *suggest_option(const char *word, const struct buffer *known);
