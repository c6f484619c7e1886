/* Ending the daemon. */
#pragma once

#include "daemon/engine/context.h"

/* Moves on to a later phase; an earlier one changes nothing. */
void stop_begin(enum phase phase);
/* During a stop, ends the grace of running jobs now. */
void stop_hurry(void);
/* Once a turn: whether this is the last. Once no job runs, `may_exit` is asked whether clients have
 * had their last answers. */
bool stop_is_due(bool (*may_exit)(void));
