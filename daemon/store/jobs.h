/* Jobs and their attempts, as they are stored. */
#pragma once

#include "common/job_fields.h"
#include "common/outcome.h"
#include "daemon/core/dependency.h"
#include "daemon/core/job_state.h"
#include "daemon/store/store.h"

/* The length of the table in job_rows.c. */
#define JOB_COLUMNS 70

struct attempt {
    int64_t number; /* 0 before the first */
    int64_t state;  /* enum job_state; in a job's latest attempt, the job's own */
    struct buffer reason;
    int64_t slot;      /* 0 if on no worker */
    int64_t job_slot;  /* see engine/job_slots.h */
    int64_t queued_at; /* when it became ready to start; 0 if it has not, or its caller ran it */
    int64_t started_at, finished_at;
    int64_t exit_code; /* -1 for none */
    int64_t signal;
    int64_t cpu_us, max_rss_bytes;        /* -1 if unknown */
    int64_t reserved_memory, peak_memory; /* 0 for none, or unknown */
    struct buffer cards;                  /* the ids of its GPUs, parted by commas */
    struct stream_total streams[STREAM_COUNT];
    int64_t backend_id; /* its number with another scheduler, or 0 */
    struct buffer node;
    struct buffer
        output; /* if set, the whole log of its one stream with bytes, which has no file */
};

/* The parts of a spec that are stored apart, once for all the jobs that share them. */
struct job_blobs {
    int64_t base_env, env, input;
};

struct job {
    int64_t id, uid;
    int64_t submitted_at;
    struct job_spec spec; /* base_env, env and input are empty until store_job_load_blobs() */
    struct job_blobs blobs;
    struct buffer run_as; /* its schedule's `user`, which wins over the pool's */
    struct attempt latest;
    int64_t batch;
    int64_t pending_edges, broken_edges; /* its dependencies that are not met */
    int64_t watched;                     /* some job depends on it */
    int64_t retries_used;
    int64_t memory_least; /* under `memory: auto`, once it has been put back */
    int64_t evictable;    /* it entered the queue at submit */
    int64_t due_at;       /* while waiting: not before this time */
    int64_t due_boot;     /* the same by the boot clock, which rules if set and of this boot */
    int64_t boot;         /* the boot that due_boot or the running attempt belongs to */
    /* While running: */
    int64_t backend, serial;          /* its executor, or */
    int64_t caller_pid, caller_ticks; /* the client that runs it */
    int64_t stop;                     /* the enum ending that it has been told to end with */
    int64_t paused_at;                /* 0 unless it is paused */

    /* The store's own: */
    uint64_t stored[JOB_COLUMNS]; /* each column's number or hash, to find what has changed */
    struct buffer extra;          /* that column, only while it is being read or written */
};

#define AUTO_JOB __attribute__((cleanup(job_free)))

static inline bool job_has_edges(const struct job *job)
{
    return field_given(&job->spec, JOB_AFTER) || field_given(&job->spec, JOB_AFTER_ANY);
}

static inline void job_count_edge(struct job *job, enum edge_status status, int64_t change)
{
    job->pending_edges += status == EDGE_PENDING ? change : 0;
    job->broken_edges += status == EDGE_BROKEN ? change : 0;
}

static inline enum job_state job_state(const struct job *job)
{
    return (enum job_state)job->latest.state;
}

void job_free(struct job *job);
/* Leaves only its number and state. */
void attempt_clear(struct attempt *attempt);

/* Stores those blobs of the spec that have no id yet. The ids hold while a job uses them. */
void store_job_put_blobs(struct store *store, const struct job_spec *spec, struct job_blobs *blobs);
void store_job_insert(struct store *store, struct job *job);
/* Writes what has changed since the job was loaded or last written. */
void store_job_update(struct store *store, struct job *job);
/* Writes all of it, since an edit may change what nothing else does. `before` are its old blobs. */
void store_job_rewrite(struct store *store, struct job *job, struct job_blobs before);
/* `job` is zeroed, or holds an earlier load. */
bool store_job_load(struct store *store, int64_t id, struct job *job);
/* False if there is no such job, or if it is not this user's; `uid` may be ANY_USER. */
bool store_job_state(struct store *store, int64_t id, int64_t uid, enum job_state *state);
/* The same for `count` ids in a row. Returns how many come before the first that is missing. */
size_t store_job_states(struct store *store, int64_t first, size_t count, int64_t uid,
                        enum job_state *states);
/* With its attempts, but not its edges. */
void store_job_delete(struct store *store, const struct job *job);
void store_job_load_blobs(struct store *store, struct job *job);
/* Changes the reference counts of its blobs. For the store's own files. */
void job_use_blobs(struct store *store, struct job_blobs blobs, int64_t change);
int64_t store_job_by_key(struct store *store, int64_t uid, const char *key);

/* The bytes that all its attempts have kept. */
int64_t store_job_output(struct store *store, const struct job *job);

/* Keeps the latest attempt, before another takes its place. */
void store_attempt_keep(struct store *store, const struct job *job);
bool store_attempt_load(struct store *store, int64_t job, int64_t number, struct attempt *attempt);

int64_t store_job_count(struct store *store);
int64_t store_job_last_id(struct store *store);
/* The job is borrowed, and has only what start-up needs: the columns marked STARTUP or NEEDS. */
void store_jobs_unfinished(struct store *store, void (*visit)(void *context, const struct job *job),
                           void *context);
