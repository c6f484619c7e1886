/* The latest peaks of memory of a batch's or a name's jobs. They outlast those jobs. */
#pragma once

#include "daemon/core/forecast.h"
#include "daemon/store/store.h"

/* Empty if there are none. */
struct peaks store_peaks(struct store *store, int64_t subject);
void store_peaks_save(struct store *store, int64_t subject, const struct peaks *peaks, int64_t now);
/* Forgets some of those that have had no new peak since then. False once there were none. */
bool store_peaks_expire(struct store *store, int64_t before);
