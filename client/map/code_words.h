/* The words of a command that some program will run as code. */
#pragma once

#include "client/map/placeholders.h"

/* The word that `program` runs as code, if the words from it on are like `sh -c CODE`. */
char *const *code_word_of(char *const *program);
/* Warns if the command is ssh, and has a placeholder in what the far shell gets. */
void code_check_remote(const struct columns *columns, const struct buffer *argv, bool appends_item);
/* Whether a shell reads the code that this program is given. */
bool code_is_for_shell(const char *program);
void code_warn_of_program(const char *program);
