/* From the store to memory and back to nothing: at start-up, after a failed commit, and at exit. */
#pragma once

#include "common/error.h"

/* Builds the pools, frozen, with their queues. It starts nothing and contacts no executor. */
void recovery_load(void);
/* Settles the jobs that the store says are running, and lets the pools go. */
void recovery_run(void);
/* Drops all memory and the open transaction. Running jobs go on. */
void recovery_unload(const struct error *cause);
