/* Whose turn it is in a pool. Its queued jobs are divided among *parties*, each with a queue, and
 * the first party's jobs come first:
 *
 *   TURNS_NONE   One party has them all. With a limit on running jobs each user is a party, so that
 *                one can be passed, and parties go by the tickets of their first jobs.
 *   TURNS_USER   Each user is a party, and they go by recent_use.h.
 *   TURNS_BATCH  Each batch is a party, and so are each user's other jobs. After a start a party
 *                goes to the back. A new one comes just before the one that started last. */
#pragma once

#include <sys/queue.h>

#include "daemon/core/queue.h"
#include "daemon/core/recent_use.h"

enum turn_kind { TURNS_NONE, TURNS_USER, TURNS_BATCH };

struct turn_rules {
    enum turn_kind kind;
    int64_t half_life;
    int64_t running_most; /* of one user other than root; 0 for no limit */
    bool ignores_needs;   /* another scheduler sees to them, so jobs are added without */
};

struct pool_user {
    uint32_t uid;
    struct recent_use use;
    int64_t running;
    LIST_ENTRY(pool_user) link, running_link;
    /* The owner's: */
    int64_t unstarted;
    struct recent_use saved;
};

struct party {
    int64_t key;
    struct queue queue; /* never empty */
    struct pool_user *user;
    int64_t batch;
    int64_t turn; /* under TURNS_BATCH */
    struct set_entry entry;
};

struct turns {
    struct turn_rules rules;
    struct ordered_set order; /* of the parties' entries, each tagged with its number */
    LIST_HEAD(, pool_user) users, running_users;
    int64_t now;
    int64_t changes; /* rises when the order may have changed */

    struct numbering parties;
    void *by_key, *by_uid;
    int64_t last_turn, advanced_at;
};

/* Zeroed is empty, with no rules. */
void turns_free(struct turns *turns);
/* Whether there can be more than one party. */
bool turns_are_divided(const struct turn_rules *rules);
/* Also to be called when shares have changed. If jobs are now divided in another way, it drops them
 * all and returns true. */
bool turns_configure(struct turns *turns, const struct turn_rules *rules);
/* Tells it the time. */
void turns_advance(struct turns *turns, int64_t now);

/* NULL if there is none. A new one has a share of 1, and lasts as long as the pool. */
struct pool_user *turns_find_user(const struct turns *turns, uint32_t uid);
struct pool_user *turns_add_user(struct turns *turns, uint32_t uid);
/* Counts a running job with so many thousandths of a CPU in, with 1, or out, with -1. */
void turns_count_running(struct turns *turns, struct pool_user *user, int64_t cpus, int64_t sign);
/* Whether the user may start no more. NULL is no user. */
bool turns_is_at_limit(const struct turns *turns, const struct pool_user *user);

/* The party that has this job, or would have it; NULL if that has no job. */
struct party *turns_party_of(const struct turns *turns, struct ticket ticket);
/* The first party whose entry is not before `from`, or NULL. */
struct party *turns_party_from(const struct turns *turns, struct set_entry from);
#define TURNS_FOREACH(party, turns)                                                                \
    for ((party) = turns_party_from(turns, SET_START); (party);                                    \
         (party) = turns_party_from(turns, set_entry_next((party)->entry)))
/* Makes whole a ticket from the party's queue. */
struct ticket party_ticket(const struct party *party, struct ticket ticket);

/* False if it was queued already. */
bool turns_add(struct turns *turns, struct ticket ticket, const struct need *need, bool evictable);
/* False if it was not queued. A job that `starts` uses up its party's turn. */
bool turns_remove(struct turns *turns, struct ticket ticket, bool starts);

/* What decides a party's place, apart from its jobs. */
struct turn_basis {
    struct recent_use use;
    int64_t turn;
};

struct turn_basis turns_basis_of(const struct turns *turns, const struct party *party);
/* The place of a party's job that has so many of that party's before it. The ticket is that
 * of its first job, which breaks a tie; under TURNS_NONE, the job's own. */
struct set_entry turns_place(const struct turns *turns, const struct turn_basis *basis,
                             int64_t jobs_before, struct ticket ticket, uint32_t tag);
/* Whether queued job `a` would be tried before `b`, which need not be queued. */
bool turns_tries_first(const struct turns *turns, struct ticket a, struct ticket b);
