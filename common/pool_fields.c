#include "common/pool_fields.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/limits.h"

#define AT(member) offsetof(struct pool_settings, member)

static const char *const queues[] = {"priority", "fifo", "direct", NULL};
static const char *const growths[] = {"queue-first", "eager", NULL};
static const char *const rejections[] = {"abort",          "caller-runs", "discard",
                                         "discard-oldest", "block",       NULL};
static const char *const backends[] = {"local", "slurm", NULL};
static const char *const io_classes[] = {"realtime", "best-effort", "idle", NULL};

static const struct field_alias java_queues[] = {
    {"PriorityBlockingQueue", QUEUE_PRIORITY},
    {"LinkedBlockingQueue", QUEUE_FIFO},
    {"ArrayBlockingQueue", QUEUE_FIFO},
    {"SynchronousQueue", QUEUE_DIRECT},
    {NULL, 0},
};

static const struct field_alias java_policies[] = {
    {"AbortPolicy", REJECTION_ABORT},
    {"CallerRunsPolicy", REJECTION_CALLER_RUNS},
    {"CallerRuns", REJECTION_CALLER_RUNS},
    {"DiscardPolicy", REJECTION_DISCARD},
    {"DiscardOldestPolicy", REJECTION_DISCARD_OLDEST},
    {"DiscardOldest", REJECTION_DISCARD_OLDEST},
    {NULL, 0},
};

static const struct field fields[] = {
    [POOL_CORE_SIZE] = {"core_size", FIELD_INT, AT(core_size), .max = LIMIT_WORKERS,
                        .derived = true,
                        .help = "Workers that start before any job queues, and stay"},
    [POOL_MAX_SIZE] = {"max_size", FIELD_INT, AT(max_size), .min = 1, .max = LIMIT_WORKERS,
                       .derived = true, .help = "The most workers"},
    [POOL_KEEP_ALIVE] = {"keep_alive", FIELD_DURATION, AT(keep_alive), .fallback = "60s",
                         .help = "How long a surplus worker stays idle"},
    [POOL_CORE_TIMEOUT] = {"core_timeout", FIELD_BOOL, AT(core_timeout), .fallback = "false",
                           .help = "Idle core workers retire too"},
    [POOL_PRESTART] = {"prestart", FIELD_BOOL, AT(prestart), .fallback = "false",
                       .help = "Start the core workers at once"},
    [POOL_QUEUE] = {"queue", FIELD_CHOICE, AT(queue), .choices = queues, .aliases = java_queues,
                    .fallback = "priority", .help = "The kind of queue"},
    [POOL_QUEUE_CAPACITY] = {"queue_capacity", FIELD_INT, AT(queue_capacity), .max = INT32_MAX,
                             .unbounded = true, .fallback = "unbounded",
                             .help = "The most queued jobs; 0 means direct"},
    [POOL_GROWTH] = {"growth", FIELD_CHOICE, AT(growth), .choices = growths,
                     .fallback = "queue-first", .help = "Whether to queue or to grow first"},
    [POOL_REJECTION] = {"rejection", FIELD_CHOICE, AT(rejection), .choices = rejections,
                        .aliases = java_policies, .fallback = "abort",
                        .help = "What a full pool does with a job"},
    [POOL_BACKEND] = {"backend", FIELD_CHOICE, AT(backend), .choices = backends,
                      .fallback = "local", .help = "Where jobs run"},
    [POOL_ALLOW] = {"allow", FIELD_WORDS, AT(allow),
                    .help = "A user or @group who may use the pool besides root"},
    [POOL_WORKER_USER] = {"worker.user", FIELD_LABEL, AT(worker.user),
                          .help = "The user that jobs run as, in place of their submitter"},
    [POOL_WORKER_NICE] = {"worker.nice", FIELD_INT, AT(worker.nice), .min = -20, .max = 19,
                          .help = "Jobs' nice value"},
    [POOL_WORKER_IO_CLASS] = {"worker.io_class", FIELD_CHOICE, AT(worker.io_class),
                              .choices = io_classes, .help = "Jobs' I/O scheduling class"},
    [POOL_WORKER_CPUS] = {"worker.cpus", FIELD_CPUS, AT(worker.cpus),
                          .help = "The CPUs that jobs may use, as in 0-3,8"},
    [POOL_WORKER_ENV] = {"worker.env", FIELD_ENV, AT(worker.env),
                         .help = "Set a variable, as NAME=VALUE, over the job's own"},
    [POOL_LIMIT_NOFILE] = {"worker.limits.nofile", FIELD_INT, AT(worker.limits.nofile),
                           .max = INT32_MAX, .unbounded = true,
                           .help = "The most open files of a process"},
    [POOL_LIMIT_AS] = {"worker.limits.as", FIELD_SIZE, AT(worker.limits.as), .unbounded = true,
                       .help = "The largest address space of a process"},
    [POOL_LIMIT_CPU] = {"worker.limits.cpu", FIELD_DURATION, AT(worker.limits.cpu), .min = 1000,
                        .unbounded = true, .help = "The most CPU time of a process"},
    [POOL_LIMIT_CORE] = {"worker.limits.core", FIELD_SIZE, AT(worker.limits.core),
                         .unbounded = true, .help = "The largest core dump"},
    [POOL_LIMIT_FSIZE] = {"worker.limits.fsize", FIELD_SIZE, AT(worker.limits.fsize),
                          .unbounded = true, .help = "The largest file that a job may write"},
    [POOL_LIMIT_NPROC] = {"worker.limits.nproc", FIELD_INT, AT(worker.limits.nproc),
                          .max = INT32_MAX, .unbounded = true,
                          .help = "The most processes of the job's user"},
    [POOL_LIMIT_STACK] = {"worker.limits.stack", FIELD_SIZE, AT(worker.limits.stack),
                          .unbounded = true, .help = "The largest stack of a process"},
    [POOL_HOOK_BEFORE] = {"hooks.before", FIELD_BYTES, AT(hooks.before), .value_name = "LINE",
                          .help = "A shell line to run before each attempt"},
    [POOL_HOOK_AFTER] = {"hooks.after", FIELD_BYTES, AT(hooks.after), .value_name = "LINE",
                         .help = "A shell line to run after each attempt"},
    [POOL_HOOK_TIMEOUT] = {"hooks.timeout", FIELD_DURATION, AT(hooks.timeout), .min = 1,
                           .fallback = "1m", .help = "End a hook after this long"},
    [POOL_DEFAULT_TIMEOUT] = {"defaults.timeout", FIELD_DURATION, AT(defaults.timeout), .min = 1,
                              .unbounded = true, .fallback = "none",
                              .help = "End a job after this long"},
    [POOL_DEFAULT_KILL_GRACE] = {"defaults.kill_grace", FIELD_DURATION, AT(defaults.kill_grace),
                                 .fallback = "10s", .help = "The time between TERM and KILL"},
    [POOL_DEFAULT_MAX_OUTPUT] = {"defaults.max_output", FIELD_SIZE, AT(defaults.max_output),
                                 .unbounded = true, .fallback = "1GiB",
                                 .help = "How much of each output stream to keep"},
    [POOL_DEFAULT_RETRIES] = {"defaults.retries", FIELD_INT, AT(defaults.retries),
                              .max = LIMIT_RETRIES, .fallback = "0",
                              .help = "How often to try again after a failure"},
    [POOL_DEFAULT_RETRY_DELAY] = {"defaults.retry_delay", FIELD_DURATION, AT(defaults.retry_delay),
                                  .fallback = "1s",
                                  .help = "The wait before the first retry; it doubles"},
    [POOL_SLURM_PARTITION] = {"slurm.partition", FIELD_LABEL, AT(slurm.partition),
                              .help = "The Slurm partition to submit to"},
    [POOL_SLURM_ACCOUNT] = {"slurm.account", FIELD_LABEL, AT(slurm.account),
                            .help = "The Slurm account to charge"},
    [POOL_SLURM_CPUS] = {"slurm.cpus", FIELD_INT, AT(slurm.cpus), .min = 1, .max = INT16_MAX,
                         .help = "The CPUs to ask Slurm for, for each job"},
    [POOL_SLURM_MEMORY] = {"slurm.memory", FIELD_SIZE, AT(slurm.memory), .min = 1,
                           .help = "The memory to ask Slurm for, for each job"},
    [POOL_SLURM_GPUS] = {"slurm.gpus", FIELD_INT, AT(slurm.gpus), .max = INT16_MAX,
                         .help = "The GPUs to ask Slurm for, for each job"},
    [POOL_SLURM_TIME] = {"slurm.time", FIELD_DURATION, AT(slurm.time), .min = 1000,
                         .help = "Slurm's time limit for each job"},
    [POOL_SLURM_ARGS] = {"slurm.args", FIELD_WORDS, AT(slurm.args),
                         .help = "Another option for sbatch, as --name=value"},
    [POOL_SLURM_SPOOL] = {"slurm.spool", FIELD_LABEL, AT(slurm.spool),
                          .help = "A folder that this machine and the nodes share"},
};

const struct field_table pool_fields = FIELD_TABLE(fields);

/* The CPUs that this process may use, as nproc(1) counts them. */
static int64_t cpu_count(void)
{
    cpu_set_t cpus;
    int64_t count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus)
                                                                  : sysconf(_SC_NPROCESSORS_ONLN);

    return count < LIMIT_WORKERS ? count : LIMIT_WORKERS;
}

static void fill_in(struct pool_settings *settings)
{
    fields_default(&pool_fields, settings);
    if (!field_given(settings, POOL_CORE_SIZE))
        settings->core_size =
            field_given(settings, POOL_MAX_SIZE) ? settings->max_size : cpu_count();
    if (!field_given(settings, POOL_MAX_SIZE))
        settings->max_size = settings->core_size > 0 ? settings->core_size : 1;
    if (settings->queue_capacity == 0)
        settings->queue = QUEUE_DIRECT;
    else if (settings->queue == QUEUE_DIRECT && !field_given(settings, POOL_QUEUE_CAPACITY))
        settings->queue_capacity = 0;
}

static size_t identity_conflicts(const struct pool_settings *settings,
                                 struct pool_conflict *conflicts)
{
    const enum pool_field for_root[] = {POOL_ALLOW, POOL_WORKER_USER};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(for_root); i++) {
        if (!field_given(settings, for_root[i]) || geteuid() == 0)
            continue;
        conflicts[count].culprit = for_root[i];
        error_set(&conflicts[count++].error, ERROR_INVALID, "%s: " NEEDS_ROOT,
                  fields[for_root[i]].name);
    }
    if (field_given(settings, POOL_WORKER_USER) && settings->rejection == REJECTION_CALLER_RUNS) {
        conflicts[count].culprit = POOL_REJECTION;
        error_set(&conflicts[count++].error, ERROR_INVALID,
                  "rejection: a caller cannot run a job as worker.user; use another policy than "
                  "caller-runs");
    }
    return count;
}

/* These make sbatch do something else than submit one job to the cluster that is polled. */
static bool is_usable_sbatch_option(const char *word)
{
    static const char *const barred[] = {"--array",     "--wrap",  "--wait", "--clusters",
                                         "--test-only", "--quiet", "--help", "--usage",
                                         "--version",   "--uid"};
    const size_t length = strcspn(word, "=");

    for (size_t i = 0; i < COUNT_OF(barred); i++)
        if (strncmp(word, barred[i], length) == 0)
            return false;
    return strncmp(word, "--", 2) == 0;
}

static struct error *blame(struct pool_conflict *conflicts, size_t *count, enum pool_field culprit)
{
    conflicts[*count].culprit = culprit;
    return &conflicts[(*count)++].error;
}

static size_t slurm_conflicts(const struct pool_settings *settings, struct pool_conflict *conflicts)
{
    size_t count = 0;

    if (settings->backend != BACKEND_SLURM)
        return count;
    if (field_given(settings, POOL_SLURM_MEMORY) && settings->slurm.memory < 1 << 20)
        error_set(blame(conflicts, &count, POOL_SLURM_MEMORY), ERROR_INVALID,
                  "slurm.memory: a bare number is bytes; use at least 1MiB, as in 4GiB");
    if (field_given(settings, POOL_SLURM_SPOOL) && settings->slurm.spool.data[0] != '/')
        error_set(blame(conflicts, &count, POOL_SLURM_SPOOL), ERROR_INVALID,
                  "slurm.spool: the nodes cannot find a relative path; use an absolute one");
    WORDS_FOREACH (word, &settings->slurm.args) {
        if (is_usable_sbatch_option(word))
            continue;
        error_set(blame(conflicts, &count, POOL_SLURM_ARGS), ERROR_INVALID,
                  "slurm.args: \"%s\" cannot be used; give options that describe one job, each as "
                  "--name or --name=value",
                  word);
        break;
    }
    if (settings->rejection == REJECTION_CALLER_RUNS)
        error_set(
            blame(conflicts, &count, POOL_REJECTION), ERROR_INVALID,
            "rejection: a caller cannot run a job on Slurm; use another policy than caller-runs");
    for (enum pool_field field = POOL_WORKER_NICE; field <= POOL_LIMIT_STACK; field++)
        if (field != POOL_WORKER_ENV && field_given(settings, field))
            error_set(blame(conflicts, &count, field), ERROR_INVALID,
                      "%s: Slurm sets a job's resources; remove it, and use the keys under slurm",
                      fields[field].name);
    return count;
}

size_t pool_settings_conflicts(struct pool_settings *settings,
                               struct pool_conflict conflicts[POOL_CONFLICTS_MAX])
{
    size_t count = 0;

    fill_in(settings);
    if (settings->core_size > settings->max_size) {
        conflicts[count].culprit = POOL_CORE_SIZE;
        error_set(&conflicts[count++].error, ERROR_INVALID,
                  "core_size: %" PRId64 " is above max_size; use 0 to %" PRId64
                  ", or raise max_size",
                  settings->core_size, settings->max_size);
    }
    if (settings->queue == QUEUE_DIRECT && settings->queue_capacity > 0) {
        conflicts[count].culprit = POOL_QUEUE_CAPACITY;
        error_set(
            &conflicts[count++].error, ERROR_INVALID,
            "queue_capacity: a direct queue holds no jobs; use 0, or a fifo or priority queue");
    }
    if (settings->queue == QUEUE_DIRECT && settings->rejection == REJECTION_DISCARD_OLDEST) {
        conflicts[count].culprit = POOL_REJECTION;
        error_set(&conflicts[count++].error, ERROR_INVALID,
                  "rejection: a direct queue has no oldest job to discard; use another policy, or "
                  "a queue with a capacity above 0");
    }
    count += slurm_conflicts(settings, conflicts + count);
    return count + identity_conflicts(settings, conflicts + count);
}

bool pool_settings_resolve(struct pool_settings *settings, enum pool_field *culprit,
                           struct error *error)
{
    struct pool_conflict conflicts[POOL_CONFLICTS_MAX];

    if (pool_settings_conflicts(settings, conflicts) == 0)
        return true;
    *culprit = conflicts[0].culprit;
    *error = conflicts[0].error;
    return false;
}

const char *pool_settings_warning(const struct pool_settings *settings, enum pool_field *culprit)
{
    if (settings->queue_capacity != UNBOUNDED)
        return NULL;
    if (settings->growth == GROWTH_QUEUE_FIRST && settings->max_size > settings->core_size &&
        settings->max_size > 1) {
        *culprit = POOL_MAX_SIZE;
        return "max_size is never reached, since a pool grows past core_size only when its queue "
               "is full; set queue_capacity, or growth: eager";
    }
    if (settings->rejection != REJECTION_ABORT) {
        *culprit = POOL_REJECTION;
        return "rejection applies when the queue is full, and this one never is; set "
               "queue_capacity";
    }
    return NULL;
}
