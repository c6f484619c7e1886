/* A job's entry in a queue, and how an ordered set holds it. */
#pragma once

#include "daemon/core/ordered_set.h"

struct ticket {
    int64_t id; /* 0 stands for no job */
    int32_t priority;
    /* Whose it is. A queue keeps only as much of this as its turns go by. */
    uint32_t user;
    int64_t batch;
};

/* Comes before every job. */
#define TICKET_START ((struct ticket){.priority = INT32_MAX})
/* Comes after every job. */
#define TICKET_END ((struct ticket){INT64_MAX, .priority = INT32_MIN})

static inline bool ticket_before(struct ticket a, struct ticket b)
{
    return a.priority != b.priority ? a.priority > b.priority : a.id < b.id;
}

/* From a full queue. */
static inline bool ticket_goes_sooner(struct ticket a, struct ticket b)
{
    return a.priority != b.priority ? a.priority < b.priority : a.id < b.id;
}

/* An entry's bits are, from the top: the priority turned round, the id, and a tag. So entries sort
 * as their tickets do, and the tag costs no memory. */
enum { TICKET_TAG_BITS = 24, TICKET_LOW_BITS = 33, TICKET_HIGH_BITS = 30 };
#define TICKET_TAG_LAST ((UINT32_C(1) << TICKET_TAG_BITS) - 1)

static inline struct set_entry ticket_entry(struct ticket ticket, uint32_t tag)
{
    const int64_t rank = (int64_t)INT32_MAX - ticket.priority;
    const int64_t low = ticket.id & ((INT64_C(1) << TICKET_LOW_BITS) - 1);
    return (struct set_entry){rank << TICKET_HIGH_BITS | ticket.id >> TICKET_LOW_BITS,
                              low << TICKET_TAG_BITS | tag};
}

/* No job for NULL. */
static inline struct ticket entry_ticket(const struct set_entry *entry)
{
    if (!entry)
        return (struct ticket){0};
    const int64_t high = entry->key & ((INT64_C(1) << TICKET_HIGH_BITS) - 1);
    return (struct ticket){high << TICKET_LOW_BITS | entry->id >> TICKET_TAG_BITS,
                           .priority = (int32_t)(INT32_MAX - (entry->key >> TICKET_HIGH_BITS))};
}

static inline uint32_t entry_tag(const struct set_entry *entry)
{
    return (uint32_t)entry->id & TICKET_TAG_LAST;
}
