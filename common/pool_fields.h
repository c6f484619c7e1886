/* A pool's settings, as the config file and pool.update give them. */
#pragma once

#include "common/field.h"

#define DEFAULT_POOL "default"
/* Why a setting that names other users is refused. */
#define NEEDS_ROOT                                                                                 \
    "only a daemon that runs as root can serve as another user; remove it, or be root"

enum queue_kind { QUEUE_PRIORITY, QUEUE_FIFO, QUEUE_DIRECT };
enum growth_kind { GROWTH_QUEUE_FIRST, GROWTH_EAGER };
enum rejection_kind {
    REJECTION_ABORT,
    REJECTION_CALLER_RUNS,
    REJECTION_DISCARD,
    REJECTION_DISCARD_OLDEST,
    REJECTION_BLOCK,
};
enum io_class { IO_CLASS_REALTIME, IO_CLASS_BEST_EFFORT, IO_CLASS_IDLE };
enum backend_kind { BACKEND_LOCAL, BACKEND_SLURM, BACKEND_COUNT };

/* In the order of pool_fields. */
enum pool_field {
    POOL_CORE_SIZE,
    POOL_MAX_SIZE,
    POOL_KEEP_ALIVE,
    POOL_CORE_TIMEOUT,
    POOL_PRESTART,
    POOL_QUEUE,
    POOL_QUEUE_CAPACITY,
    POOL_GROWTH,
    POOL_REJECTION,
    POOL_BACKEND,
    POOL_ALLOW,
    POOL_WORKER_USER,
    POOL_WORKER_NICE,
    POOL_WORKER_IO_CLASS,
    POOL_WORKER_CPUS,
    POOL_WORKER_ENV,
    POOL_LIMIT_NOFILE,
    POOL_LIMIT_AS,
    POOL_LIMIT_CPU,
    POOL_LIMIT_CORE,
    POOL_LIMIT_FSIZE,
    POOL_LIMIT_NPROC,
    POOL_LIMIT_STACK,
    POOL_HOOK_BEFORE,
    POOL_HOOK_AFTER,
    POOL_HOOK_TIMEOUT,
    POOL_DEFAULT_TIMEOUT,
    POOL_DEFAULT_KILL_GRACE,
    POOL_DEFAULT_MAX_OUTPUT,
    POOL_DEFAULT_RETRIES,
    POOL_DEFAULT_RETRY_DELAY,
    POOL_SLURM_PARTITION,
    POOL_SLURM_ACCOUNT,
    POOL_SLURM_CPUS,
    POOL_SLURM_MEMORY,
    POOL_SLURM_GPUS,
    POOL_SLURM_TIME,
    POOL_SLURM_ARGS,
    POOL_SLURM_SPOOL,
};

struct pool_settings {
    uint64_t given;
    int64_t core_size, max_size;
    int64_t keep_alive, core_timeout, prestart;
    int64_t queue, queue_capacity, growth, rejection;
    int64_t backend;
    struct buffer allow; /* words: users, and @groups */
    struct {
        struct buffer user;
        int64_t nice, io_class;
        struct buffer cpus, env;
        struct {
            int64_t nofile, as, cpu, core, fsize, nproc, stack;
        } limits;
    } worker; /* each applies only if given */
    struct {
        struct buffer before, after;
        int64_t timeout;
    } hooks;
    struct {
        int64_t timeout, kill_grace, max_output, retries, retry_delay;
    } defaults;
    struct {
        struct buffer partition, account;
        int64_t cpus, memory, gpus, time;
        struct buffer args, spool;
    } slurm; /* each applies only if given */
};

extern const struct field_table pool_fields;

/* Fills in the defaults, a missing size from the other or the CPU count, and `direct` for a
 * capacity of 0 and the reverse; then checks the rules that span fields. `given` is not changed.
 * On failure *culprit is the field to point at. */
bool pool_settings_resolve(struct pool_settings *settings, enum pool_field *culprit,
                           struct error *error);

#define POOL_CONFLICTS_MAX 24

struct pool_conflict {
    enum pool_field culprit;
    struct error error;
};

/* The same, but with every rule that is broken. Returns how many are. */
size_t pool_settings_conflicts(struct pool_settings *settings,
                               struct pool_conflict conflicts[POOL_CONFLICTS_MAX]);
/* Why resolved settings are legal but pointless, or NULL. */
const char *pool_settings_warning(const struct pool_settings *settings, enum pool_field *culprit);
