/* The resources that all pools share: how much there is, and which running job holds what. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "daemon/core/need.h"

struct holding {
    TAILQ_ENTRY(holding) link;
    int64_t job, user;
    const void *queue; /* the dispatcher that started it */
    struct need need;
    uint64_t cards;
    int64_t started_at;
    int64_t memory_in_use; /* known only if its memory is learned */
    bool sponsored;        /* see pool_sponsor() */
    bool leaving;          /* it has been told to end */
};

struct ledger {
    /* The owner sets these three, and then calls ledger_touch() unless only `now` has moved: */
    int64_t now;
    int64_t total[RESOURCES_MOST];
    int64_t learned_room; /* what the machine can really give the jobs whose memory is learned */

    int64_t held[RESOURCES_MOST];
    int64_t card_held[CARDS_MOST];
    /* The jobs whose memory is learned share what they have reserved, so one may use more. */
    struct {
        int64_t count, reserved, used;
    } learned;
    TAILQ_HEAD(holdings, holding) holdings; /* the first to run out of time first */
    TAILQ_HEAD(, reservation) reservations; /* see reservations.h */
    int64_t changes, planned;
};

void ledger_init(struct ledger *ledger);
/* Releases every holding. */
void ledger_clear(struct ledger *ledger);

static inline void ledger_touch(struct ledger *ledger)
{
    ledger->changes++;
}

/* Copies the holding. It is counted whether it fits or not. */
void ledger_hold(struct ledger *ledger, const struct holding *holding);
void ledger_release(struct ledger *ledger, struct holding *holding);
/* NULL if the job holds nothing. */
struct holding *ledger_find(const struct ledger *ledger, int64_t job);
/* Counts a holding out for a moment, with -1, and in again with 1. */
void ledger_count(struct ledger *ledger, const struct holding *holding, int64_t sign);
void ledger_note_memory(struct ledger *ledger, struct holding *holding, int64_t in_use);
int64_t holding_ends_at(const struct holding *holding);

/* How much of one of its resources is free for this need. It may be below 0. */
int64_t ledger_free(const struct ledger *ledger, const struct need *need, int64_t resource);
/* The last of its resources of which too little is free, or NO_RESOURCE. */
int64_t ledger_lacks(const struct ledger *ledger, const struct need *need);
/* The same, if no job ran. */
int64_t ledger_never_has(const struct ledger *ledger, const struct need *need);

/* The cards for this amount of GPUs, given what is held of each; 0 if it does not fit. A fraction
 * goes on the fullest card that has room, which leaves others whole. */
uint64_t ledger_choose_cards(const struct ledger *ledger, const int64_t held[CARDS_MOST],
                             int64_t amount);
/* Adds a holding's share of its cards to `held`, or with a `sign` of -1 takes it off. */
void holding_count_cards(const struct holding *holding, int64_t held[CARDS_MOST], int64_t sign);

/* The job to put back, if those whose memory is learned use more than there is; else NULL. */
struct holding *ledger_victim(const struct ledger *ledger);
