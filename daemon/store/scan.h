/* Finding the jobs that match a selector, a bounded piece at a time. */
#pragma once

#include <stddef.h>

#include "daemon/core/job_state.h"
#include "daemon/store/store.h"

#define SCAN_WINDOW 512
#define ANY_USER (-1)

struct id_range {
    int64_t first, last;
};

struct selector {
    struct id_range *ranges; /* sorted and apart; NULL for any id */
    size_t range_count;
    char *pool, *name, *match; /* NULL for any */
    int64_t batch;             /* 0 for any */
    unsigned states;
    int64_t uid;
    int64_t since, until; /* 0 for any; see selector_has_time() */
    bool without_keyed;   /* the batch's keyed members do not match */
};

#define SELECTOR_ALL ((struct selector){.states = STATES_ALL, .uid = ANY_USER})

struct match {
    int64_t id;
    enum job_state state;
    int64_t finished_at;
    bool has_reason;
    int64_t uid;
    int64_t output; /* the bytes that all its attempts have kept */
};

/* The ids that are left to look at. It is over when first > last. */
struct scan {
    int64_t first, last;
    bool newest_first;
};

void selector_free(struct selector *selector);
bool selector_has_id(const struct selector *selector, int64_t id);
/* The lowest id from this one on that its ranges hold, or 0. */
int64_t selector_next_id(const struct selector *selector, int64_t id);
/* How many ids of the range its ranges hold. */
int64_t selector_count_ids(const struct selector *selector, struct id_range range);

static inline bool selector_has_user(const struct selector *selector, int64_t uid)
{
    return selector->uid == ANY_USER || selector->uid == uid;
}

/* A job's time is that of its end, or until then that of its submit. */
static inline bool selector_has_time(const struct selector *selector, int64_t time)
{
    return time >= selector->since && (!selector->until || time < selector->until);
}

/* Looks at up to SCAN_WINDOW ids, and returns how many of them match. */
size_t store_scan(struct store *store, const struct selector *selector, struct scan *scan,
                  struct match matches[SCAN_WINDOW]);
/* Whether this one job matches. */
bool store_job_matches(struct store *store, const struct selector *selector, int64_t id);
