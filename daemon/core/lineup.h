/* A pool's queued jobs, in the order in which they are likely to start. Resources and limits are
 * left out of account. Under TURNS_USER, each job is taken to use as much as its user's have. */
#pragma once

#include "daemon/core/turns.h"

/* Zeroed is at the head of the queue. */
struct lineup {
    struct ordered_set order; /* of the parties that it has come to, tagged with their index */
    struct lineup_party *parties;
    uint32_t count, capacity;
    struct set_entry reached; /* the last of those in the order of turns */
    bool complete;
};

#define AUTO_LINEUP __attribute__((cleanup(lineup_free)))

/* No job after the last. */
struct ticket lineup_next(struct lineup *lineup, const struct turns *turns);
/* Fixes the order of the parties, so that the queue may change between calls. */
void lineup_complete(struct lineup *lineup, const struct turns *turns);
void lineup_free(struct lineup *lineup);

/* A queued job's place in that order, from 1. */
int64_t lineup_position(const struct turns *turns, struct ticket ticket);
