/* The columns that `ls` can show and sort by. */
#pragma once

#include "client/view/table.h"

/* clang-format off */
/* ROW(name, title, the member of the record, kind, the options of its struct column...) */
#define JOB_COLUMN_ROWS(ROW) \
    ROW("id", "ID", "id", PLAIN, .right = true) \
    ROW("state", "STATE", "state", STATE, ) \
    ROW("exit", "EXIT", "exit_code", EXIT, .right = true) \
    ROW("pool", "POOL", "pool", PLAIN, ) \
    ROW("user", "USER", "user", PLAIN, ) \
    ROW("name", "NAME", "name", PLAIN, .limit = 16) \
    ROW("started", "STARTED", "started_at", START, ) \
    ROW("time", "TIME", "", RUN_TIME, .right = true) \
    ROW("command", "COMMAND", "", COMMAND, .shrinks = true) \
    ROW("batch", "BATCH", "batch", PLAIN, ) \
    ROW("key", "KEY", "key", PLAIN, ) \
    ROW("priority", "PRIORITY", "priority", PLAIN, .right = true) \
    ROW("attempt", "ATTEMPT", "attempt", PLAIN, .right = true) \
    ROW("worker", "WORKER", "worker", PLAIN, .right = true) \
    ROW("pid", "PID", "pid", PLAIN, .right = true) \
    ROW("node", "NODE", "node", PLAIN, ) \
    ROW("paused", "PAUSED", "paused", PLAIN, ) \
    ROW("tty", "TTY", "tty", PLAIN, ) \
    ROW("submitted", "SUBMITTED", "submitted_at", TIME, ) \
    ROW("due", "DUE", "due_at", TIME, ) \
    ROW("finished", "FINISHED", "finished_at", TIME, ) \
    ROW("wait", "WAIT", "", WAIT_TIME, .right = true) \
    ROW("timeout", "TIMEOUT", "timeout", SECONDS, .right = true) \
    ROW("cpu", "CPU", "cpu_seconds", SECONDS, .right = true) \
    ROW("memory", "MEMORY", "", MEMORY, .right = true) \
    ROW("cwd", "CWD", "cwd", PLAIN, .shrinks = true) \
    ROW("reason", "REASON", "reason", PLAIN, .shrinks = true)
/* clang-format on */

struct job_column;

/* Ends with NULL. */
extern const char *const job_column_names[];

/* By its name, or its member's, in any case. Exits if there is none. */
const struct job_column *job_column_find(const char *name);
const char *job_column_name(const struct job_column *column);
struct column job_column_layout(const struct job_column *column);
/* For a machine: times as the protocol has them, seconds and bytes. A new reference, or NULL. */
json_t *job_column_value(const struct job_column *column, const json_t *job);
/* For a reader: fills the table's next cell. */
void job_column_show(const struct job_column *column, const json_t *job, struct table *table);
