/* Every command of poolctl, in the order of the help. */
#pragma once

#include "client/cli/command.h"

/* Ends with NULL. */
extern const struct command *const command_table[];
