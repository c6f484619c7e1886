/* A shell line with placeholders. Each becomes a reference to an argument, in the quotes that its
 * place needs, so that no shell parses a value. */
#pragma once

#include "client/map/placeholders.h"
#include "common/error.h"
#include "common/shell_line.h"

struct reference {
    struct placeholder placeholder;
    enum quoting quoting;
    const char *word, *word_end; /* the word that it is in */
    bool is_foreign;             /* it is left for another program, or is in a comment */
    bool is_number;     /* the shell computes with it, which would run code in anything else */
    bool is_assigned;   /* the word is like NAME=VALUE */
    bool is_redirected; /* it follows < or > */
    bool is_duplicated; /* it follows >&, where bash expands it twice */
};

struct line_pattern {
    const char *text;
    enum quoting *quoting;
    struct reference *references;
    size_t count, ours; /* the second leaves out the foreign ones */
    bool
        by_variables; /* the values are moved to variables, since the line has its own use for $1 */
};

/* Borrows the text. Exits if it has too many placeholders. */
struct line_pattern line_pattern_read(const char *text, const struct columns *columns);
/* Appends the words of the reference's command, up to its own. */
void line_pattern_words(const struct line_pattern *line, const struct reference *reference,
                        struct buffer *words);
/* Appends the line for one job, and its first arguments. With `by_variables` more may follow them.
 * Fails if a value is no number where one is needed. */
bool line_pattern_fill(const struct line_pattern *line, struct values *values,
                       struct buffer *command, struct buffer *args, struct error *error);
void line_pattern_free(struct line_pattern *line);

#define AUTO_LINE __attribute__((cleanup(line_pattern_free)))
