/* A pool's queue: higher priority first, then lower id. Zeroed is empty. */
#pragma once

#include "daemon/core/ordered_set.h"

struct ticket {
    int64_t id; /* 0 stands for no job */
    int32_t priority;
};

/* Comes before every job. */
#define TICKET_START ((struct ticket){0, INT32_MAX})

struct queue {
    struct ordered_set evictable; /* entered at submit */
    struct ordered_set kept;      /* accepted earlier, so never evicted */
};

static inline bool ticket_before(struct ticket a, struct ticket b)
{
    return a.priority != b.priority ? a.priority > b.priority : a.id < b.id;
}

void queue_add(struct queue *queue, struct ticket ticket, bool evictable);
bool queue_remove(struct queue *queue, struct ticket ticket);
size_t queue_length(const struct queue *queue);
/* The job that runs next after `ticket`, which need not be in the queue. */
struct ticket queue_after(const struct queue *queue, struct ticket ticket);
/* The oldest evictable job of the lowest priority. */
struct ticket queue_victim(const struct queue *queue);
/* How many jobs run before this one. */
size_t queue_ahead_of(const struct queue *queue, struct ticket ticket);
void queue_free(struct queue *queue);
