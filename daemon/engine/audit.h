/* Under daemon.log_jobs, the log of who did what and of how jobs ended. An entry is written once
 * what it tells of has been committed. With log_jobs off, nothing here does anything. */
#pragma once

#include <jansson.h>

#include "daemon/store/jobs.h"

struct audit_entry;

/* Has entries go to `send` as K=V words, MESSAGE first, in place of the daemon's log. */
void audit_use_journal(void (*send)(const struct buffer *fields));
/* Watches for the ends of jobs. */
void audit_start(void);

void audit_submit(const struct job *job, bool scheduled);
/* Comes before the change, and so before an end that it causes. `details` may be NULL. */
struct audit_entry *audit_change(const struct job *job, int64_t actor, const char *action,
                                 const json_t *details);
/* For a change that was not made after all. Accepts NULL. */
void audit_withdraw(struct audit_entry *entry);
/* A request that is not about jobs. */
struct audit_entry *audit_request(int64_t actor, const char *method, const json_t *params);
