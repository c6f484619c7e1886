/* Gives things small numbers, from 1, so that an entry's tag can stand for one. Zeroed is empty. */
#pragma once

#include "daemon/core/ordered_set.h"

struct numbering {
    void **things; /* by number; NULL for one that is not in use */
    uint32_t count, capacity;
    struct ordered_set unused;
};

uint32_t numbering_add(struct numbering *numbering, void *thing);
void numbering_remove(struct numbering *numbering, uint32_t number);
/* Leaves the things alone. */
void numbering_free(struct numbering *numbering);
