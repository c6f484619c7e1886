/* Just enough of the shell's syntax to tell what in a line is quoted. */
#pragma once

#include "common/buffer.h"

enum quoting {
    QUOTING_NONE,
    QUOTING_SINGLE,
    QUOTING_DOUBLE,
    QUOTING_INERT,      /* after a backslash, or in a comment */
    QUOTING_ARITHMETIC, /* in $(( )) or (( )) */
    QUOTING_UNSURE,     /* in ${ }, backquotes or $' ', and from a here-document on */
};

/* One for each byte of the line, and for its NUL, which shows a quote left open. To be freed. */
enum quoting *shell_line_quoting(const char *line);

/* Whether the byte at that index parts two words. */
bool shell_line_breaks_at(const char *line, const enum quoting *quoting, size_t index);
/* Whether it ends a simple command. */
bool shell_line_ends_command(const char *line, const enum quoting *quoting, size_t index);
/* Appends the words, without their quotes, of the simple command that has the byte at that index.
 * The last is the word with that byte. */
void shell_line_command_words(const char *line, const enum quoting *quoting, size_t index,
                              struct buffer *words);
/* The word that names the program, past keywords, assignments and the likes of `nice`; or "". */
const char *shell_line_program(const struct buffer *words);

/* Appends the word, in quotes if a shell would not take it as it is. */
void shell_line_append_quoted(struct buffer *line, const char *word);

#define SHELL_ALL_PARAMETERS 1U
/* Bit N is set if the line uses $N, up to 9; SHELL_ALL_PARAMETERS if it may use any, as by "$@". */
unsigned shell_line_parameters(const char *line);
/* Whether it may do without arguments: it has a function, `set`, or a default as in ${2:-x}. */
bool shell_line_may_supply_parameters(const char *line);

struct bashism {
    const char *text;
    const char *instead; /* what every shell takes, or NULL */
};

/* The first thing in the line that bash understands and dash does not, or NULL. */
const struct bashism *shell_line_bashism(const char *line);
/* Whether the program, by its name, is a shell. */
bool shell_is_named(const char *program);
