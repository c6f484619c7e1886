/* Help, made from the command table. */
#pragma once

#include <stdio.h>

#include "client/cli/command.h"

/* Describes `command`. If that is NULL, lists the subcommands of `parent`, or all commands. */
void help_print(FILE *out, const struct command *const *commands, const char *parent,
                const struct command *command);
