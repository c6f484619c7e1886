/* Submitting one job, and printing its id. */
#pragma once

#include "client/cli/command.h"
#include "common/job_fields.h"

/* Under caller-runs it also runs the job. `taken`, unless NULL, is called once the daemon has it.
 * Returns the exit code. */
int submit_one(const struct invocation *invocation, const struct job_spec *spec,
               void (*taken)(void));
