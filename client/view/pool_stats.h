/* What pool.stats says. */
#pragma once

#include <jansson.h>

/* Gives each of the pools its own of `stats`, as the member `stats`. */
void pool_stats_attach(const json_t *pools, const json_t *stats);
/* Rows of a sheet. */
void pool_stats_print(int label_width, const json_t *stats);
