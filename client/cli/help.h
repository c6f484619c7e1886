/* Help, made from the command table. */
#pragma once

#include <stdio.h>

#include "client/command.h"

/* For the command, or if that is NULL for the family, or if that is NULL too for poolctl. */
void help_print(FILE *out, const char *family, const struct command *command);
