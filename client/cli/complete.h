/* `poolctl __complete WORD... PARTIAL`, for the scripts in completion/. Its first line is one of:
 *
 *     words        each further line is a candidate, a tab and a description
 *     files        the shell is to offer files
 *     program N    the job's own command line begins at word N, with poolctl as word 0
 *
 * A candidate has no character that a shell acts on, and a description none that a terminal does.
 */
#pragma once

#include "client/cli/command.h"

#define COMPLETE_WORD "__complete"

/* argv[0] is COMPLETE_WORD. */
void complete_print(const struct command *const *commands, int argc, char **argv);
