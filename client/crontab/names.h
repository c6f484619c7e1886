/* Naming the schedules of a crontab's lines. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A name from the program that the shell line is for, after `prefix`, which may be "". One that is
 * `from_file` is left out if the program says as much. It leaves room for a number. To be freed. */
char *names_from_command(const char *command, const char *prefix, bool from_file);

/* Each of `schedules` has such a `name`, and gets a number after it where that is taken. `existing`
 * has the user's schedules by name. A line keeps the name of the one that has its time and command,
 * or failing that either of them: so an import of the same crontab, even edited, doubles nothing.
 * With `replace` that holds even if it now runs another program, for one of the same origin.
 * Without, a line that is found keeps its `origin`, so the same crontab may come another way. */
void names_make_unique(json_t *schedules, const json_t *existing, bool replace);
