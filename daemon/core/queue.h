/* Queued jobs in the order of their tickets: higher priority first, then lower id. The tickets that
 * it returns have only those two members. Zeroed is empty. */
#pragma once

#include "daemon/core/shapes.h"

struct queue {
    struct ordered_set jobs[4];
    struct shapes shapes;
};

void queue_free(struct queue *queue);
/* `need` may be NULL. Adding a job twice is harmless, and returns false. */
bool queue_add(struct queue *queue, struct ticket ticket, const struct need *need, bool evictable);
/* False if it was not queued. */
bool queue_remove(struct queue *queue, struct ticket ticket);
int64_t queue_length(const struct queue *queue);

/* For these two, `ticket` need not be queued itself. */
struct ticket queue_after(const struct queue *queue, struct ticket ticket);
int64_t queue_count_before(const struct queue *queue, struct ticket ticket);

/* The first job that needs nothing. */
struct ticket queue_first_plain(const struct queue *queue);
/* NULL for nothing. */
const struct need *queue_need(const struct queue *queue, struct ticket ticket);
/* The oldest evictable job of the lowest priority. */
struct ticket queue_victim(const struct queue *queue);
