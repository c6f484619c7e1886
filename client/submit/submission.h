/* Reading a job from the command line, and submitting it. */
#pragma once

#include "client/cli/command.h"
#include "common/job_changes.h"

#define SUBMISSION_OPERANDS "PROGRAM [ARG...] | -c LINE [ARG...]"
#define SUBMISSION_HELP                                                                            \
    "Options end at PROGRAM, which runs without a shell. The job gets this directory,\n"           \
    "environment and umask. After -c LINE the ARGs are $1, $2 and so on.\n"

extern const struct option_group submission_job_group, submission_env_group;
/* submission_job_group without the flags that suit only one job. */
extern const struct option_group submission_shared_group;
/* The same without those that each line of a crontab has for itself. */
extern const struct option_group submission_import_group;
/* The same without those that are filters too; and --unset. */
extern const struct option_group submission_set_group, submission_unset_group;
/* What the flags say of the job. The two functions below complete it, and return it. */
extern const struct job_spec *const submission_flags;

/* Takes away the text of a flag, as if it had not been given. To be freed. */
struct buffer submission_withdraw_flag(enum job_field field);
/* Adds the job's words and the caller's context. */
const struct job_spec *submission_read(const struct invocation *invocation);
/* The same for jobs that bring their own words. */
const struct job_spec *submission_read_defaults(struct conn *conn);
/* What the flags, and these words of a new command, change about a job that exists. It borrows. */
struct job_changes submission_read_changes(const struct invocation *invocation, char *const *words,
                                           size_t count);
/* Puts the id in place of `last` among its dependencies. */
void submission_resolve_last(struct conn *conn, struct job_spec *spec);
/* If --at was a local time, says how it was read. */
void submission_report_start(const struct job_spec *spec);
/* The result of job.submit, with a warning for what the pool dropped. If a caught signal comes
 * before a job is made, it exits and leaves none; if after, the signal is in conn->signal. */
json_t *submission_send(struct conn *conn, const struct job_spec *spec);
