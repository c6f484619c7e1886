/* Reading the config file. */
#pragma once

#include "daemon/config/settings.h"

extern const struct field_table daemon_fields;

/* Lines of `file:line:column: what`, each ending in a newline, safe to print. */
struct config_report {
    struct buffer errors, warnings;
    bool absent; /* there was no file */
};

/* With poold.d/ beside it. NULL if there are errors. A missing file is an empty one, unless it
 * `must_exist`. */
struct config *config_load(const char *path, bool must_exist, struct config_report *report);
struct config *config_parse(const char *path, const char *text, size_t length,
                            struct config_report *report);
/* Warns if there was no file. A user who asks for a reload or a check expects one to exist. */
void config_warn_if_absent(struct config_report *report, const char *path);
void config_free(struct config *config);
void config_report_free(struct config_report *report);
