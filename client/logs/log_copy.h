/* Writing a job's output straight from the log files that job.open passes. */
#pragma once

#include "client/logs/log_writer.h"
#include "client/rpc/rpc.h"

/* Writes from the offsets on, and moves them. Stops early so that signals and other jobs get their
 * turn, and only then returns true. Does nothing if the call brought no files. */
bool log_copy(const struct call *opened, json_int_t offsets[STREAM_COUNT],
              struct log_writer *writer);
