/* The pools' windows: the jobs that may have started although their records do not say so. */
#pragma once

#include "daemon/store/store.h"

#define WINDOW_PLACES 128

struct window_row {
    int64_t board; /* its serial */
    int64_t boot;
    int64_t jobs[WINDOW_PLACES]; /* by their place on that board; 0 for none */
};

void store_window_save(struct store *store, const struct window_row *row);
void store_window_delete(struct store *store, int64_t board);
/* The one after `row`, which begins zeroed. False if there is none. */
bool store_window_next(struct store *store, struct window_row *row);
