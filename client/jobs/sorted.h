/* Jobs in the order of some columns. */
#pragma once

#include "client/rpc/rpc.h"

/* Reads all the jobs of the selector, and then visits them, an array at a time. `keys` are words:
 * columns, each after a - to have the greatest first. Jobs that lack a value come last, and equal
 * ones go by id. */
void sorted_visit(struct conn *conn, json_t *selector, const struct buffer *keys,
                  void (*visit)(void *context, const json_t *jobs), void *context);
