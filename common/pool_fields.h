/* A pool's settings, as the config file and pool.update give them. */
#pragma once

#include "common/job_fields.h"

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
enum fair_kind { FAIR_NONE, FAIR_USER, FAIR_BATCH };
enum io_class { IO_CLASS_REALTIME, IO_CLASS_BEST_EFFORT, IO_CLASS_IDLE };
enum backend_kind { BACKEND_LOCAL, BACKEND_SLURM, BACKEND_COUNT };

/* Rows are as in JOB_FIELDS, which also has the keys under `defaults`. A new one needs its member
 * in struct pool_settings. */
/* clang-format off */
#define POOL_FIELDS(ROW, DEFAULTS_ROW) \
    ROW(POOL_CORE_SIZE, "core_size", FIELD_INT, core_size, .max = LIMIT_WORKERS, .derived = true, \
        .help = "Workers that start before any job queues, and stay") \
    ROW(POOL_MAX_SIZE, "max_size", FIELD_INT, max_size, .min = 1, .max = LIMIT_WORKERS, \
        .derived = true, .help = "The most workers") \
    ROW(POOL_KEEP_ALIVE, "keep_alive", FIELD_DURATION, keep_alive, .fallback = "60s", \
        .help = "How long a surplus worker stays idle") \
    ROW(POOL_CORE_TIMEOUT, "core_timeout", FIELD_BOOL, core_timeout, .fallback = "false", \
        .help = "Idle core workers retire too") \
    ROW(POOL_PRESTART, "prestart", FIELD_BOOL, prestart, .fallback = "false", \
        .help = "Start the core workers at once") \
    ROW(POOL_QUEUE, "queue", FIELD_CHOICE, queue, \
        .choices = FIELD_CHOICES("priority", "fifo", "direct"), .aliases = java_queues, \
        .fallback = "priority", .help = "The kind of queue") \
    ROW(POOL_QUEUE_CAPACITY, "queue_capacity", FIELD_INT, queue_capacity, .max = INT32_MAX, \
        .unbounded = true, .fallback = "unbounded", \
        .help = "The most queued jobs; 0 means direct") \
    ROW(POOL_GROWTH, "growth", FIELD_CHOICE, growth, \
        .choices = FIELD_CHOICES("queue-first", "eager"), .fallback = "queue-first", \
        .help = "Whether to queue or to grow first") \
    ROW(POOL_REJECTION, "rejection", FIELD_CHOICE, rejection, \
        .choices = FIELD_CHOICES("abort", "caller-runs", "discard", "discard-oldest", "block"), \
        .aliases = java_policies, .fallback = "abort", \
        .help = "What a full pool does with a job") \
    ROW(POOL_RATE, "rate", FIELD_RATE, rate, .unbounded = true, .fallback = "unbounded", \
        .help = "Start jobs no faster than this, as in 10/s, 30/min or 100/h") \
    ROW(POOL_LOAD_BELOW, "start_when.load_below", FIELD_AMOUNT, start_when.load_below, .min = 1, \
        .unbounded = true, .fallback = "unbounded", \
        .help = "Start jobs only while the machine's load is below this") \
    ROW(POOL_MEMORY_FREE, "start_when.memory_free", FIELD_SIZE, start_when.memory_free, \
        .check = job_check_memory, .fallback = "0", \
        .help = "Start jobs only while the machine has this much memory available") \
    ROW(POOL_BACKEND, "backend", FIELD_CHOICE, backend, \
        .choices = FIELD_CHOICES("local", "slurm"), .fallback = "local", \
        .help = "Where jobs run") \
    ROW(POOL_ALLOW, "allow", FIELD_WORDS, allow, \
        .help = "A user or @group who may use the pool besides root") \
    ROW(POOL_FAIR, "fair", FIELD_CHOICE, fair, .choices = FIELD_CHOICES("none", "user", "batch"), \
        .fallback = "none", .help = "Who takes turns at starting jobs") \
    ROW(POOL_FAIR_HALF_LIFE, "fair_half_life", FIELD_DURATION, fair_half_life, .min = 1000, \
        .fallback = "10m", .help = "Under fair: user, how soon past use counts for half") \
    ROW(POOL_SHARES, "shares", FIELD_COUNTS, shares, .min = 1, .max = LIMIT_SHARES, \
        .value_name = "USER=N", .help = "Under fair: user, a user's weight in place of 1") \
    ROW(POOL_CEILING_TIMEOUT, "ceilings.timeout", FIELD_DURATION, ceilings.timeout, .min = 1, \
        CEILING("The longest that a job may run")) \
    ROW(POOL_CEILING_CPUS, "ceilings.cpus", FIELD_AMOUNT, ceilings.cpus, \
        CEILING("The most CPUs that a job may reserve")) \
    ROW(POOL_CEILING_MEMORY, "ceilings.memory", FIELD_SIZE, ceilings.memory, .min = 1 << 20, \
        CEILING("The most memory that a job may reserve or use")) \
    ROW(POOL_CEILING_GPUS, "ceilings.gpus", FIELD_AMOUNT, ceilings.gpus, \
        CEILING("The most GPUs that a job may reserve")) \
    ROW(POOL_CEILING_PRIORITY, "ceilings.priority", FIELD_INT, ceilings.priority, \
        .max = INT32_MAX, CEILING("The highest priority that a job may have")) \
    ROW(POOL_CEILING_MAX_OUTPUT, "ceilings.max_output", FIELD_SIZE, ceilings.max_output, \
        CEILING("The most of each output stream that a job may keep")) \
    ROW(POOL_CEILING_RUNNING, "ceilings.running_per_user", FIELD_INT, ceilings.running_per_user, \
        .min = 1, .max = INT32_MAX, CEILING("The most running jobs of one user")) \
    ROW(POOL_CEILING_QUEUED, "ceilings.queued_per_user", FIELD_INT, ceilings.queued_per_user, \
        .min = 1, .max = INT32_MAX, CEILING("The most queued and waiting jobs of one user")) \
    ROW(POOL_WORKER_USER, "worker.user", FIELD_LABEL, worker.user, \
        .help = "The user that jobs run as, in place of their submitter") \
    ROW(POOL_WORKER_NICE, "worker.nice", FIELD_INT, worker.nice, .min = -20, .max = 19, \
        .help = "Jobs' nice value") \
    ROW(POOL_WORKER_IO_CLASS, "worker.io_class", FIELD_CHOICE, worker.io_class, \
        .choices = FIELD_CHOICES("realtime", "best-effort", "idle"), \
        .help = "Jobs' I/O scheduling class") \
    ROW(POOL_WORKER_CPUS, "worker.cpus", FIELD_CPUS, worker.cpus, \
        .help = "The CPUs that jobs may use, as in 0-3,8") \
    ROW(POOL_WORKER_ENV, "worker.env", FIELD_ENV, worker.env, \
        .help = "Set a variable, as NAME=VALUE, over the job's own") \
    ROW(POOL_LIMIT_NOFILE, "worker.limits.nofile", FIELD_INT, worker.limits.nofile, \
        .max = INT32_MAX, .unbounded = true, .help = "The most open files of a process") \
    ROW(POOL_LIMIT_AS, "worker.limits.as", FIELD_SIZE, worker.limits.as, .unbounded = true, \
        .help = "The largest address space of a process") \
    ROW(POOL_LIMIT_CPU, "worker.limits.cpu", FIELD_DURATION, worker.limits.cpu, .min = 1000, \
        .unbounded = true, .help = "The most CPU time of a process") \
    ROW(POOL_LIMIT_CORE, "worker.limits.core", FIELD_SIZE, worker.limits.core, .unbounded = true, \
        .help = "The largest core dump") \
    ROW(POOL_LIMIT_FSIZE, "worker.limits.fsize", FIELD_SIZE, worker.limits.fsize, \
        .unbounded = true, .help = "The largest file that a job may write") \
    ROW(POOL_LIMIT_NPROC, "worker.limits.nproc", FIELD_INT, worker.limits.nproc, .max = INT32_MAX, \
        .unbounded = true, .help = "The most processes of the job's user") \
    ROW(POOL_LIMIT_STACK, "worker.limits.stack", FIELD_SIZE, worker.limits.stack, \
        .unbounded = true, .help = "The largest stack of a process") \
    ROW(POOL_HOOK_BEFORE, "hooks.before", FIELD_BYTES, hooks.before, .value_name = "LINE", \
        .help = "A shell line to run before each attempt") \
    ROW(POOL_HOOK_AFTER, "hooks.after", FIELD_BYTES, hooks.after, .value_name = "LINE", \
        .help = "A shell line to run after each attempt") \
    ROW(POOL_HOOK_TIMEOUT, "hooks.timeout", FIELD_DURATION, hooks.timeout, .min = 1, \
        .fallback = "1m", .help = "End a hook after this long") \
    JOB_FIELDS(FIELD_SKIP, DEFAULTS_ROW) \
    ROW(POOL_SLURM_PARTITION, "slurm.partition", FIELD_LABEL, slurm.partition, \
        .help = "The Slurm partition to submit to") \
    ROW(POOL_SLURM_ACCOUNT, "slurm.account", FIELD_LABEL, slurm.account, \
        .help = "The Slurm account to charge") \
    ROW(POOL_SLURM_CPUS, "slurm.cpus", FIELD_INT, slurm.cpus, .min = 1, .max = INT16_MAX, \
        .help = "The CPUs to ask Slurm for, for each allocation") \
    ROW(POOL_SLURM_MEMORY, "slurm.memory", FIELD_SIZE, slurm.memory, .min = 1, \
        .help = "The memory to ask Slurm for, for each allocation") \
    ROW(POOL_SLURM_GPUS, "slurm.gpus", FIELD_INT, slurm.gpus, .max = INT16_MAX, \
        .help = "The GPUs to ask Slurm for, for each allocation") \
    ROW(POOL_SLURM_TIME, "slurm.time", FIELD_DURATION, slurm.time, .min = 1000, \
        .help = "Slurm's time limit for each allocation") \
    ROW(POOL_SLURM_ARGS, "slurm.args", FIELD_WORDS, slurm.args, \
        .help = "Another option for sbatch, as --name=value") \
    ROW(POOL_SLURM_SPOOL, "slurm.spool", FIELD_LABEL, slurm.spool, \
        .help = "A folder that this machine and the nodes share") \
    ROW(POOL_SLURM_REUSE, "slurm.reuse", FIELD_BOOL, slurm.reuse, .fallback = "false", \
        .help = "Each worker is an allocation that runs job after job") \
    ROW(POOL_SLURM_POLL, "slurm.poll", FIELD_DURATION, slurm.poll, .min = 1000, \
        .fallback = "30s", .help = "How often to ask squeue") \
    ROW(POOL_SLURM_WORKER, "slurm.worker", FIELD_LABEL, slurm.worker, \
        .help = "A poold-worker on the nodes, if they cannot run a copy of this machine's")
/* clang-format on */

#define POOL_DEFAULT_ID(id, ...) POOL_DEFAULT_##id,
enum pool_field { POOL_FIELDS(FIELD_ID, POOL_DEFAULT_ID) POOL_FIELD_COUNT };

struct pool_settings {
    uint64_t given[FIELD_GIVEN_WORDS(POOL_FIELD_COUNT)];
    int64_t core_size, max_size;
    int64_t keep_alive, core_timeout, prestart;
    int64_t queue, queue_capacity, growth, rejection;
    int64_t rate;
    struct {
        int64_t load_below, memory_free;
    } start_when;
    int64_t backend;
    struct buffer allow; /* words: users, and @groups */
    int64_t fair, fair_half_life;
    struct buffer shares; /* NAME=N words */
    struct {
        int64_t timeout, cpus, memory, gpus, priority, max_output;
        int64_t running_per_user, queued_per_user;
    } ceilings;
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
        JOB_FIELDS(FIELD_SKIP, FIELD_MEMBER)
    } defaults;
    struct {
        struct buffer partition, account;
        int64_t cpus, memory, gpus, time;
        struct buffer args, spool;
        int64_t reuse, poll;
        struct buffer worker;
    } slurm; /* each but `poll` applies only if given */
};

extern const struct field_table pool_fields;

/* Whether its workers are allocations on Slurm, which take long to start and last a limited time.
 */
static inline bool pool_settings_reuse(const struct pool_settings *settings)
{
    return settings->backend == BACKEND_SLURM && settings->slurm.reuse;
}

/* A worker that was started under other settings will do only if this is the same. */
int64_t pool_settings_worker_kind(const struct pool_settings *settings);

/* The CPUs that this process may use, as nproc(1) counts them. */
int64_t pool_cpu_count(void);

/* Gives the job the pool's `defaults` for what it leaves open; it borrows their buffers. A default
 * that the pool was given counts as given to the job. */
void pool_settings_fill_job(const struct pool_settings *settings, struct job_spec *spec);
/* Fails if the pool's back end cannot run such a job. */
bool pool_settings_check_job(const struct pool_settings *settings, const struct job_spec *spec,
                             struct error *error);

/* Fills in the defaults, a missing size from the other or the CPU count, and `direct` for a
 * capacity of 0 and the reverse; then checks the rules that span fields. `given` is not changed.
 * On failure *culprit is the field to point at. */
bool pool_settings_resolve(struct pool_settings *settings, enum pool_field *culprit,
                           struct error *error);

struct pool_conflicts {
    size_t count;
    struct {
        enum pool_field culprit;
        struct error error;
    } list[28]; /* room for every rule to be broken at once */
};

/* The same, but lists every rule that is broken. */
void pool_settings_check(struct pool_settings *settings, struct pool_conflicts *conflicts);
/* Why resolved settings are legal but pointless, or NULL. */
const char *pool_settings_warning(const struct pool_settings *settings, enum pool_field *culprit);
