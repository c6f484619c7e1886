/* What a daemon stores of its circumstances, so that the next can judge the jobs that it left. */
#pragma once

#include "daemon/engine/engine.h"

/* Before the first commit of a store that has no such facts yet, to spare it a second. */
void predecessor_start(struct engine *engine);
/* Sets engine->predecessor, and stores this daemon's in the turn's commit. */
void predecessor_examine(struct engine *engine);
/* From the beginning of a stop until no job runs. */
void predecessor_note_stopping(struct engine *engine, bool stopping);
