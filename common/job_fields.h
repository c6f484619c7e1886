/* What a submitter says about a job. */
#pragma once

#include "common/field.h"

/* In the order of job_fields. A stored job has `given` by these numbers: only append. */
enum job_field {
    JOB_ARGV,
    JOB_COMMAND,
    JOB_ARGS,
    JOB_POOL,
    JOB_NAME,
    JOB_CWD,
    JOB_UMASK,
    JOB_BASE_ENV,
    JOB_ENV,
    JOB_STDIN,
    JOB_MERGE_OUTPUT,
    JOB_PRIORITY,
    JOB_TIMEOUT,
    JOB_KILL_GRACE,
    JOB_MAX_OUTPUT,
    JOB_RETRIES,
    JOB_RETRY_DELAY,
    JOB_REQUEUE,
    JOB_KEY,
    JOB_BATCH,
    JOB_AFTER,
    JOB_AFTER_ANY,
    JOB_HOLD,
    JOB_DELAY,
    JOB_AT,
};

struct job_spec {
    uint64_t given;
    struct buffer argv, command, args;
    struct buffer pool, name;
    struct buffer cwd;
    int64_t umask;
    struct buffer base_env, env;
    struct buffer input; /* the field `stdin` */
    int64_t merge_output;
    int64_t priority; /* fits an int32_t */
    int64_t timeout, kill_grace, max_output;
    int64_t retries, retry_delay;
    int64_t requeue;
    struct buffer key;
    struct buffer batch; /* NAME or NAME:N */
    struct buffer after, after_any;
    int64_t hold;
    int64_t delay, at; /* a stored job has a due time instead */
};

/* Only `pool` and `umask` have defaults here; the pool's `defaults` give the others. */
extern const struct field_table job_fields;

/* The rules that span fields: one of argv and command, args only with command, a program that
 * is not empty, a cwd that begins with / or ~/, not both delay and at. */
bool job_spec_check(const struct job_spec *spec, struct error *error);
/* Appends the words to execute: argv, or /bin/sh -c with the command and its args. */
void job_spec_words(const struct job_spec *spec, struct buffer *words);
/* Sets the directory that the job runs in, for a user with this home. */
void job_spec_directory(const struct job_spec *spec, const char *home, struct buffer *directory);
