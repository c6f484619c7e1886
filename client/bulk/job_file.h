/* A file of jobs, read whole: JSON Lines, or an array. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

enum { JOB_FILE_LISTS = 2, JOB_FILE_PROBLEMS = 100, JOB_FILE_HINTS = 3 };

/* "after" and "after_any". */
extern const char *const job_file_lists[JOB_FILE_LISTS];

struct file_job {
    size_t line;
    size_t text; /* where its JSON is in `texts`, without the two lists */
    json_t *name;
    /* NULL if not given. Once the file is ordered, a job of this file is there as [index]. */
    json_t *lists[JOB_FILE_LISTS];
    json_int_t id; /* 0 until it is taken */
};

struct job_file {
    const char *label; /* for messages */
    struct file_job *jobs;
    size_t count, capacity;
    struct buffer texts; /* words */
    bool incomplete;     /* some of it could not be parsed */
    size_t problems, hints;
    enum error_reason first_reason;
};

/* Reports what is wrong with each job. "-" is stdin. */
void job_file_read(struct job_file *file, const char *path);
/* Reports a problem; after too many it dies. */
void job_file_report(struct job_file *file, size_t line, const struct error *error);
void job_file_die_of_problems(const struct job_file *file);
void job_file_free(struct job_file *file);
