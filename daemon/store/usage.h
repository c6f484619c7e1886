/* What jobs have used. It is read from the jobs themselves. When one is pruned its figures go into
 * a row for the hour, its user, its pool and its name. */
#pragma once

#include "daemon/store/scan.h"

enum tally {
    TALLY_JOBS,
    TALLY_FAILURES,
    /* Milliseconds: */
    TALLY_WAIT,
    TALLY_RUN,
    TALLY_CPU,
    TALLY_GPU,
    TALLY_MEMORY, /* by MiB */
    TALLY_COUNT,
};

/* The use of one attempt, or of a row. Its texts last only during a visit. */
struct usage_entry {
    int64_t first_end, last_end;
    int64_t uid;
    const char *pool, *name; /* a job with no name has its batch's, or "" */
    int64_t tallies[TALLY_COUNT];
};

typedef void usage_visitor(void *context, const struct usage_entry *entry);

/* Visits each attempt of these jobs. One that runs counts as ending `now`. */
void store_usage_of_jobs(struct store *store, struct id_range jobs, int64_t now,
                         usage_visitor *visit, void *context);
/* The lowest id of a job from this one on, or 0. */
int64_t store_usage_next_job(struct store *store, int64_t from);
/* Visits some rows, from the one with this id on. Returns the id to go on from, or 0. */
int64_t store_usage_of_pruned(struct store *store, int64_t from, usage_visitor *visit,
                              void *context);
/* Adds the entry to its row, and returns that row's id. */
int64_t store_usage_keep(struct store *store, const struct usage_entry *entry);
/* Drops some old rows. False once there are none. */
bool store_usage_expire(struct store *store, int64_t before);
