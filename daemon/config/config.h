/* The config file, as validated settings. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/pool_fields.h"
#include "common/schedule_fields.h"
#include "daemon/core/schedule.h"

enum sync_mode { SYNC_ALWAYS, SYNC_PERIODIC };

struct daemon_settings {
    uint64_t given;
    int64_t sync;
    int64_t stop_grace;
    int64_t retain, retain_jobs; /* may be UNBOUNDED */
    int64_t max_jobs_per_user;
};

struct pool_config {
    char *name;
    struct pool_settings settings; /* resolved; `given` marks what the file says */
};

struct schedule_config {
    char *name;
    struct schedule_spec timing;
    struct schedule_rules rules;
    struct job_spec job;
};

struct config {
    struct daemon_settings daemon;
    struct pool_config *pools; /* in the file's order, `default` among them */
    size_t pool_count;
    struct schedule_config *schedules;
    size_t schedule_count;
};

extern const struct field_table daemon_fields;

/* Lines of `file:line:column: what`, each ending in a newline, safe to print. */
struct config_report {
    struct buffer errors, warnings;
    bool absent; /* there was no file */
};

/* NULL if there are errors. A missing file is an empty one, unless it `must_exist`. */
struct config *config_load(const char *path, bool must_exist, struct config_report *report);
struct config *config_parse(const char *path, const char *text, size_t length,
                            struct config_report *report);
/* Warns if there was no file. A user who asks for a reload or a check expects one to exist. */
void config_warn_if_absent(struct config_report *report, const char *path);
void config_free(struct config *config);
void config_report_free(struct config_report *report);
