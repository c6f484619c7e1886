/* The parameters that choose jobs. */
#pragma once

#include "daemon/api/call.h"

/* Reads a selector, and the method's other parameters into `own`, which may be NULL. With
 * `explicit`, an empty selector is refused. The selector is to be freed, also after a failure. */
bool selection_read(const struct call *call, const json_t *params, const struct field_target *own,
                    bool explicit, struct selector *selector, struct error *error);
/* Sets only the selector's ranges, from an array of ids and [first, last]. */
bool selection_read_ids(const json_t *ids, struct selector *selector, struct error *error);
/* The memory that it holds. */
size_t selection_bytes(const struct selector *selector);
/* selection_read() with only the filters that outlive a job: pool, name, user, since and until. */
bool selection_read_for_usage(const struct call *call, const json_t *params,
                              const struct field_target *own, struct selector *selector,
                              struct error *error);
