/* A queue's jobs that need resources, grouped by what they need. Jobs of one shape fit or do not
 * fit alike, so a search for one that fits looks only at the first of each. Zeroed is empty. */
#pragma once

#include "daemon/core/need.h"
#include "daemon/core/numbering.h"
#include "daemon/core/ticket.h"

struct shape {
    struct need need;
    uint32_t number; /* from 1 */
};

struct shapes {
    struct ordered_set heads; /* the first job of each, tagged with the shape's number */

    void *by_need;
    struct numbering numbers;
    struct ordered_set members, subjects;
};

static inline struct need *shapes_need(const struct shapes *shapes, uint32_t number)
{
    return &((struct shape *)shapes->numbers.things[number])->need;
}

/* Returns the shape's number. */
uint32_t shapes_add(struct shapes *shapes, struct ticket ticket, const struct need *need);
void shapes_remove(struct shapes *shapes, struct ticket ticket, uint32_t number);
/* Asks anew for the memory of the shapes with this subject, or with 0 of all that have one. */
void shapes_refigure(struct shapes *shapes, int64_t subject, int64_t (*figure_of)(int64_t subject),
                     int64_t total);
void shapes_free(struct shapes *shapes);
