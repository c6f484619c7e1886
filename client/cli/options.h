/* The command line, read by the descriptions in command.h. */
#pragma once

#include "client/cli/command.h"

/* Allowed before and after any command. */
extern const struct option_group global_group;

struct command_line {
    struct path_options paths;
    bool help, version;
    const char *parent;              /* "pool", also when no subcommand follows */
    struct invocation invocation;    /* its command is NULL if none was named */
    bool options_over;               /* by `--`, or by the program's name */
    const struct field *lacks_value; /* the last word was this flag, without its value */
    bool failed;
    struct error error; /* the first one */
};

/* Fills a zeroed `line` and the records of the command's groups, and moves the operands to the
 * front of `words`, which ends with NULL. It reads on after an error, since a later word can decide
 * the exit code or ask for help. */
void options_parse(struct command_line *line, const struct command *const *commands, char **words);

struct option_name {
    char text[64];
};

/* Without the leading dashes. */
struct option_name option_name(const struct field *field);
bool option_takes_value(const struct option_group *group, size_t index);
