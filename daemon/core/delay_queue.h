/* What waits for a time of one clock, in order of that time and then of id. Zeroed is empty. */
#pragma once

#include "daemon/core/ordered_set.h"

#define DELAY_NEVER INT64_MAX

enum delay_clock {
    DELAY_BOOT, /* counts a suspend, and is never set: for intervals */
    DELAY_WALL,
    DELAY_CLOCKS,
};

/* One moment by both clocks, in milliseconds. */
struct now {
    int64_t wall, boot;
};

struct delay_queue {
    struct ordered_set due;
};

/* What is due at DELAY_NEVER is left out. */
void delay_queue_add(struct delay_queue *queue, int64_t due, int64_t id);
/* Harmless if it is not there. */
void delay_queue_remove(struct delay_queue *queue, int64_t due, int64_t id);
/* When the head is due; DELAY_NEVER if there is none. */
int64_t delay_queue_deadline(const struct delay_queue *queue);
/* Takes the head and returns its id, if it is due; else 0. */
int64_t delay_queue_take(struct delay_queue *queue, int64_t now);
void delay_queue_clear(struct delay_queue *queue);
