/* The files that make up a config: the main one, and those of poold.d beside it. */
#pragma once

#include <jansson.h>

#include "daemon/config/document.h"

struct config_file {
    char *path;
    struct document document;
    struct problems errors, warnings;
    bool absent;
};

struct config_files {
    struct config_file *list; /* the main one first, and then in order of name */
    size_t count;
};

/* Adds a file with this content. */
void config_files_parse(struct config_files *files, const char *path, const char *text,
                        size_t length);
/* A missing main file is an empty one, unless it `must_exist`. */
void config_files_read(struct config_files *files, const char *path, bool must_exist);
/* Appends their problems, a line each, and frees all. */
void config_files_close(struct config_files *files, struct buffer *errors, struct buffer *warnings);

/* Notes in `places` where a pool or a schedule is defined. False, with an error in the file, if
 * another file has that name already. */
bool config_file_claim(struct config_file *file, json_t *places, const char *kind,
                       const struct node *name);
