/* Reading a stream of an attempt, whether it is in a file or, being short, in the job's record. */
#pragma once

#include "common/log_files.h"
#include "daemon/store/jobs.h"

struct job_log {
    struct log_name name;
    bool in_file;
    struct buffer stored;
};

#define AUTO_JOB_LOG __attribute__((cleanup(job_log_free)))

struct job_log job_log_find(const struct job *job, int64_t attempt, enum stream stream);
void job_log_free(struct job_log *log);
int64_t job_log_size(const struct job_log *log);
/* Appends up to `most` bytes. Returns 0 or an errno; a missing file is an empty one. */
int job_log_read(const struct job_log *log, int64_t offset, size_t most, struct buffer *out);
