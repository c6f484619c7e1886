/* Reading crontabs, as Debian's cron and cronie do, into the schedules that do the same. */
#pragma once

#include "common/schedule_fields.h"

struct crontab_line {
    const char *file; /* borrowed */
    size_t number;
    struct schedule_spec timing;
    struct job_spec job;
};

/* The first two are the caller's to set. */
struct crontab {
    bool with_users;   /* a user's name follows the time, as in /etc/cron.d */
    const char *owner; /* the user of the other lines */
    struct crontab_line *lines;
    size_t count, bytes;
    struct buffer problems, remarks; /* words: sentences that begin with FILE:LINE */
};

/* Adds a file's lines. `file` is what messages call it. */
void crontab_parse(struct crontab *crontab, const char *file, const struct buffer *text);
void crontab_free(struct crontab *crontab);
