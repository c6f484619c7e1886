/* Help, made from the command table. */
#pragma once

#include <stdio.h>

#include "client/cli/command.h"

/* Describes `command`. If that is NULL, lists the subcommands of `parent`, or names all by topic.
 */
void help_print(FILE *out, const struct command *const *commands, const char *parent,
                const struct command *command);
/* Each command with its summary, by topic, and the options that all take. */
void help_print_all(FILE *out, const struct command *const *commands);
