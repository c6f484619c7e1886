/* Runs one attempt: the before hook, the job and the after hook, with each step on record. */
#pragma once

#include "daemon/worker/connection.h"

/* Serves the connection meanwhile, and leaves the result in *record. Needs no daemon to finish.
 * Returns whether the result is in the record's file, and no signal has told the worker to end. */
bool attempt_run(const struct request *run, struct connection *connection, struct record *record);
