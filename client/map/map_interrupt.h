/* What becomes of the jobs of a `map` that a signal ends. */
#pragma once

#include "client/map/map_loop.h"

/* From now on, such a `map` says that its jobs go on. If it waits for them, Ctrl-C on a terminal
 * holds those that have not started instead. It still dies of the signal. NULL ends this. */
void map_interrupt_guard(struct map_loop *map);
