/* Ending the daemon. */
#pragma once

#include "daemon/engine/engine.h"

/* Moves on to a later phase; an earlier one changes nothing. */
void stop_begin(struct engine *engine, enum phase phase);
/* During a stop, ends the grace of running jobs now. */
void stop_hurry(struct engine *engine);
/* Once a turn: whether this is the last. */
bool stop_is_due(struct engine *engine);
