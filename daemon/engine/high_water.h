/* Keeps the store's high-water mark, and says what is missing from a store that is behind it. */
#pragma once

#include "daemon/store/mark.h"

#define SENTENCE_IN_DOUBT                                                                          \
    "it is held because the database was damaged, and it may have run or been cancelled already"

/* At start-up, before anything is loaded. What it finds is stored with the first commit. */
void high_water_examine(void);
/* After that commit. Until then the mark stays as it was found. */
void high_water_open(void);
void high_water_close(void);
/* To be called before anyone acts on that commit. */
void high_water_raise(struct mark_level level, bool flushed);

/* A sentence on what was found missing, or "". It stays until the daemon is stopped in order. */
const char *high_water_missing(void);
void high_water_forget_missing(void);
/* Whether jobs may have started that the store does not know of. It says so only once, since the
 * caller is to make that harmless in the same commit. */
bool high_water_take_doubt(void);
