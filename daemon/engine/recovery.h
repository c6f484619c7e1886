/* From the store to memory: at start-up, and after a failed commit. */
#pragma once

#include "daemon/engine/engine.h"

/* Sets engine->boot to a number that differs after each reboot. */
bool recovery_identify_boot(struct engine *engine, struct error *error);
/* Builds the pools, held, with their queues. It starts nothing and contacts no executor. */
void recovery_load(struct engine *engine);
/* Settles the jobs that the store says are running, and lets the pools go. */
void recovery_run(struct engine *engine);

/* The id for a new job. */
int64_t recovery_next_id(struct engine *engine);
/* At an orderly exit, gives back the ids that were reserved and not used. */
void recovery_return_ids(struct engine *engine);
