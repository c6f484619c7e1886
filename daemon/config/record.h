/* Fills records from a YAML mapping, by their field tables. */
#pragma once

#include <sys/param.h>

#include "common/pool_fields.h"
#include "daemon/config/document.h"

/* Where a record's fields were written, by index. Zero for one that was not. */
struct record_places {
    struct place of[MAX((int)JOB_FIELD_COUNT, (int)POOL_FIELD_COUNT)]; /* the largest tables */
};

/* Reads each key into the target that knows it, and reports every mistake. `name` is what the
 * messages call the mapping. `places` has an element for each target. */
void record_read(const struct node *map, const char *name, const struct field_target *targets,
                 struct record_places *places, size_t target_count, struct problems *errors);

/* Whether `node` is a mapping. If not, that is a mistake, unless it is empty or null. */
bool record_expect_map(const struct node *node, const char *name, struct problems *errors);
