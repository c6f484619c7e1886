/* The methods of the protocol. A row declares its handler, and is what methods.c looks up. */
#pragma once

#include "daemon/api/params.h"
#include "daemon/engine/blocked.h"

/* Returns false to have the call failed with the error. Otherwise it has replied or parked. */
typedef bool method_handler(struct call *call, const json_t *params, struct error *error);

/* See methods.h for the last two columns. docs/protocol.md describes each method. */
#define METHODS(ROW)                                                                               \
    ROW("job.submit", job_submit, CHANGES, USERS)                                                  \
    ROW("job.get", job_get, READS, USERS)                                                          \
    ROW("job.list", job_list, READS, USERS)                                                        \
    ROW("job.select", job_select, READS, USERS)                                                    \
    ROW("job.wait", job_wait, CONFIRMS, USERS)                                                     \
    ROW("job.await", job_await, CONFIRMS, USERS)                                                   \
    ROW("job.output", job_output, CONFIRMS, USERS)                                                 \
    ROW("job.open", job_open, READS, USERS)                                                        \
    ROW("job.keep", job_keep, READS, USERS)                                                        \
    ROW("job.cancel", job_cancel, CHANGES, USERS)                                                  \
    ROW("job.signal", job_signal, CHANGES, USERS)                                                  \
    ROW("job.submit_many", job_submit_many, CHANGES, USERS)                                        \
    ROW("job.hold", job_hold, CHANGES, USERS)                                                      \
    ROW("job.release", job_release, CHANGES, USERS)                                                \
    ROW("job.retry", job_retry, CHANGES, USERS)                                                    \
    ROW("job.set", job_set, CHANGES, USERS)                                                        \
    ROW("job.start", job_start, CHANGES, USERS)                                                    \
    ROW("job.pause", job_pause, CHANGES, USERS)                                                    \
    ROW("job.resume", job_resume, CHANGES, USERS)                                                  \
    ROW("job.attach", job_attach, CONFIRMS, USERS)                                                 \
    ROW("job.send", job_send, READS, USERS)                                                        \
    ROW("job.spec", job_spec_method, READS, USERS)                                                 \
    ROW("job.last", job_last, READS, USERS)                                                        \
    ROW("job.prune", job_prune, CHANGES, USERS)                                                    \
    ROW("job.why", job_why, READS, USERS)                                                          \
    ROW("job.usage", job_usage, READS, USERS)                                                      \
    ROW("resource.list", resource_list, READS, USERS)                                              \
    ROW("batch.open", batch_open, CHANGES, USERS)                                                  \
    ROW("batch.get", batch_get, READS, USERS)                                                      \
    ROW("batch.list", batch_list, READS, USERS)                                                    \
    ROW("batch.resume", batch_resume, CHANGES, USERS)                                              \
    ROW("batch.items", batch_items, READS, USERS)                                                  \
    ROW("upload.append", upload_append, READS, USERS)                                              \
    ROW("upload.share", upload_share, READS, USERS)                                                \
    ROW("upload.keep", upload_keep, READS, USERS)                                                  \
    ROW("job.append", job_append, READS, USERS)                                                    \
    ROW("job.share", job_share, READS, USERS)                                                      \
    ROW("job.attend", job_attend, CONFIRMS, USERS)                                                 \
    ROW("job.report", job_report, CHANGES, USERS)                                                  \
    ROW("pool.list", pool_list_method, READS, USERS)                                               \
    ROW("pool.get", pool_get_method, READS, USERS)                                                 \
    ROW("pool.add", pool_add_method, CHANGES, OWNER)                                               \
    ROW("pool.remove", pool_remove_method, CHANGES, OWNER)                                         \
    ROW("pool.update", pool_update_method, CHANGES, OWNER)                                         \
    ROW("pool.reset", pool_reset_method, CHANGES, OWNER)                                           \
    ROW("pool.pause", pool_pause_method, CHANGES, OWNER)                                           \
    ROW("pool.resume", pool_resume_method, CHANGES, OWNER)                                         \
    ROW("pool.prestart", pool_prestart_method, CHANGES, OWNER)                                     \
    ROW("pool.start", pool_start_method, CHANGES, OWNER)                                           \
    ROW("pool.shutdown", pool_shutdown_method, CHANGES, OWNER)                                     \
    ROW("pool.wait", pool_wait_method, CONFIRMS, USERS)                                            \
    ROW("schedule.add", schedule_add_method, CHANGES, USERS)                                       \
    ROW("schedule.add_many", schedule_add_many_method, CHANGES, USERS)                             \
    ROW("schedule.list", schedule_list_method, READS, USERS)                                       \
    ROW("schedule.get", schedule_get_method, READS, USERS)                                         \
    ROW("schedule.next", schedule_next_method, READS, USERS)                                       \
    ROW("schedule.remove", schedule_remove_method, CHANGES, USERS)                                 \
    ROW("schedule.pause", schedule_pause_method, CHANGES, USERS)                                   \
    ROW("schedule.resume", schedule_resume_method, CHANGES, USERS)                                 \
    ROW("schedule.run", schedule_run_method, CHANGES, USERS)                                       \
    ROW("job.timeline", job_timeline, READS, USERS)                                                \
    ROW("pool.stats", pool_stats_method, READS, USERS)                                             \
    ROW("usage.get", usage_get, READS, USERS)                                                      \
    ROW("event.subscribe", event_subscribe, CONFIRMS, USERS)                                       \
    ROW("daemon.info", daemon_info, READS, USERS)                                                  \
    ROW("daemon.reload", daemon_reload, CHANGES, OWNER)                                            \
    ROW("daemon.resume", daemon_resume, CHANGES, OWNER)                                            \
    ROW("daemon.backup", daemon_backup, CHANGES, OWNER)                                            \
    ROW("daemon.stop", daemon_stop, READS, OWNER)                                                  \
    ROW("daemon.restart", daemon_restart, READS, OWNER)

#define DECLARE_HANDLER(name, handler, ...) method_handler handler;
METHODS(DECLARE_HANDLER)

/* Has a blocked submit try again. Unless that is blocked too, it ends the call. */
void submit_call_retry(struct blocked_submit *blocked);
/* Once a turn: answers each pool.wait whose time has come. */
void pool_waiters_check(void);
