#include "common/pool_fields.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/hash.h"
#include "common/limits.h"
#include "common/outcome.h"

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

#define ROW(id, name, type, member, ...)                                                           \
    {name, type, offsetof(struct pool_settings, member), __VA_ARGS__},
#define CEILING(text) .unbounded = true, .fallback = "unbounded", .help = text
#define DEFAULTS_ROW(id, name, type, member, text, ...)                                            \
    ROW(id, "defaults." name, type, defaults.member, __VA_ARGS__, .fallback = text, .flag = 0,     \
        .tags = 0)

/* A key under `defaults` takes the options of the job's field, and then overrides some. */
#pragma GCC diagnostic ignored "-Woverride-init"
static const struct field fields[] = {
    /* clang-format off */
    POOL_FIELDS(ROW, DEFAULTS_ROW)
    [POOL_DEFAULT_JOB_TIMEOUT].help = "End a job after this long",
    /* clang-format on */
};

const struct field_table pool_fields = FIELD_TABLE(fields);

void pool_settings_fill_job(const struct pool_settings *settings, struct job_spec *spec)
{
#define FILL(id, name, type, member, ...)                                                          \
    if (!field_given(spec, id))                                                                    \
        spec->member = settings->defaults.member;                                                  \
    if (field_given(settings, POOL_DEFAULT_##id))                                                  \
        field_mark_given(spec, id);
    JOB_FIELDS(FIELD_SKIP, FILL)
}

static bool check_fit(const struct pool_settings *settings, const struct job_spec *spec,
                      struct error *error)
{
    const struct {
        const char *key;
        int64_t asked, there;
        struct short_text (*format)(int64_t);
    } parts[] = {
        {"cpus", spec->cpus, MAX(settings->slurm.cpus, 1) * AMOUNT_ONE, amount_format},
        {"memory", spec->memory, settings->slurm.memory, size_format},
        {"gpus", spec->gpus, settings->slurm.gpus * AMOUNT_ONE, amount_format},
    };
    /* Slurm counts whole minutes. */
    const int64_t time = (settings->slurm.time + 59999) / 60000 * 60000;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].asked > parts[i].there)
            return error_set(error, ERROR_INVALID,
                             "%s: the pool reuses allocations, so %s must fit in their slurm.%s, "
                             "which is %s",
                             parts[i].key, parts[i].format(parts[i].asked).text, parts[i].key,
                             parts[i].there ? parts[i].format(parts[i].there).text : "not set");
    return !time || spec->timeout == UNBOUNDED || spec->timeout < time ||
           error_set(error, ERROR_INVALID,
                     "timeout: the pool reuses allocations, so it must be less than their "
                     "slurm.time of %s",
                     duration_format(time).text);
}

bool pool_settings_check_job(const struct pool_settings *settings, const struct job_spec *spec,
                             struct error *error)
{
    if (settings->backend != BACKEND_SLURM)
        return true;
    const char *barred = spec->uses.length                   ? "uses"
                         : spec->memory == AUTOMATIC         ? "memory: auto"
                         : spec->tty                         ? "tty"
                         : spec->leftovers == LEFTOVERS_KEEP ? "leftovers: keep"
                                                             : NULL;
    if (barred)
        return error_set(error, ERROR_INVALID, "the pool runs on Slurm, where a job cannot have %s",
                         barred);
    return !settings->slurm.reuse || check_fit(settings, spec, error);
}

int64_t pool_settings_worker_kind(const struct pool_settings *settings)
{
    const struct buffer *texts[] = {&settings->slurm.partition, &settings->slurm.account,
                                    &settings->slurm.args,      &settings->slurm.spool,
                                    &settings->slurm.worker,    &settings->worker.user};
    int64_t parts[4 + COUNT_OF(texts)] = {settings->slurm.cpus, settings->slurm.memory,
                                          settings->slurm.gpus, settings->slurm.time};

    if (!pool_settings_reuse(settings))
        return settings->backend;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        parts[4 + i] = (int64_t)hash_bytes(texts[i]->data, texts[i]->length);
    return (int64_t)hash_bytes(parts, sizeof parts);
}

int64_t pool_cpu_count(void)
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
            field_given(settings, POOL_MAX_SIZE) ? settings->max_size : pool_cpu_count();
    if (!field_given(settings, POOL_MAX_SIZE))
        settings->max_size = settings->core_size > 0 ? settings->core_size : 1;
    if (settings->queue_capacity == 0)
        settings->queue = QUEUE_DIRECT;
    else if (settings->queue == QUEUE_DIRECT && !field_given(settings, POOL_QUEUE_CAPACITY))
        settings->queue_capacity = 0;
}

/* Adds a conflict, and returns its error for the caller to set. */
static struct error *blame(struct pool_conflicts *conflicts, enum pool_field culprit)
{
    conflicts->list[conflicts->count].culprit = culprit;
    return &conflicts->list[conflicts->count++].error;
}

static void check_identity(const struct pool_settings *settings, struct pool_conflicts *conflicts)
{
    const enum pool_field for_root[] = {POOL_ALLOW, POOL_WORKER_USER};

    for (size_t i = 0; i < COUNT_OF(for_root); i++)
        if (field_given(settings, for_root[i]) && geteuid() != 0)
            error_set(blame(conflicts, for_root[i]), ERROR_INVALID, "%s: " NEEDS_ROOT,
                      fields[for_root[i]].name);
    if (field_given(settings, POOL_WORKER_USER) && settings->rejection == REJECTION_CALLER_RUNS)
        error_set(blame(conflicts, POOL_REJECTION), ERROR_INVALID,
                  "rejection: a caller cannot run a job as worker.user; use another policy than "
                  "caller-runs");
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

static void check_slurm(const struct pool_settings *settings, struct pool_conflicts *conflicts)
{
    if (field_given(settings, POOL_SLURM_MEMORY) && settings->slurm.memory < 1 << 20)
        error_set(blame(conflicts, POOL_SLURM_MEMORY), ERROR_INVALID,
                  "slurm.memory: a bare number is bytes; use at least 1MiB, as in 4GiB");
    if (field_given(settings, POOL_SLURM_SPOOL) && settings->slurm.spool.data[0] != '/')
        error_set(blame(conflicts, POOL_SLURM_SPOOL), ERROR_INVALID,
                  "slurm.spool: the nodes cannot find a relative path; use an absolute one");
    WORDS_FOREACH (word, &settings->slurm.args) {
        if (is_usable_sbatch_option(word))
            continue;
        error_set(blame(conflicts, POOL_SLURM_ARGS), ERROR_INVALID,
                  "slurm.args: \"%s\" cannot be used; give options that describe one job, each as "
                  "--name or --name=value",
                  word);
        break;
    }
    if (field_given(settings, POOL_SLURM_WORKER) && settings->slurm.worker.data[0] != '/')
        error_set(blame(conflicts, POOL_SLURM_WORKER), ERROR_INVALID,
                  "slurm.worker: the nodes cannot find a relative path; use an absolute one");
    if (settings->slurm.reuse && settings->allow.length && !settings->worker.user.length)
        error_set(blame(conflicts, POOL_SLURM_REUSE), ERROR_INVALID,
                  "slurm.reuse: an allocation is one user's, and `allow` names others; set "
                  "worker.user, or remove either");
    if (settings->rejection == REJECTION_CALLER_RUNS)
        error_set(
            blame(conflicts, POOL_REJECTION), ERROR_INVALID,
            "rejection: a caller cannot run a job on Slurm; use another policy than caller-runs");
    for (enum pool_field field = POOL_WORKER_NICE; field <= POOL_LIMIT_STACK; field++)
        if (field != POOL_WORKER_ENV && field_given(settings, field))
            error_set(blame(conflicts, field), ERROR_INVALID,
                      "%s: Slurm sets a job's resources; remove it, and use the keys under slurm",
                      fields[field].name);
}

/* A default for time or output is simply lowered, since it reserves nothing. */
static void check_ceilings(const struct pool_settings *settings, struct pool_conflicts *conflicts)
{
    const struct {
        enum pool_field field;
        bool is_above;
    } defaults[] = {
        {POOL_DEFAULT_JOB_CPUS, settings->defaults.cpus > settings->ceilings.cpus},
        {POOL_DEFAULT_JOB_MEMORY, settings->defaults.memory > settings->ceilings.memory},
        {POOL_DEFAULT_JOB_GPUS, settings->defaults.gpus > settings->ceilings.gpus},
    };

    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        const char *name = fields[defaults[i].field].name;

        if (defaults[i].is_above)
            error_set(blame(conflicts, defaults[i].field), ERROR_INVALID,
                      "%s: is above ceilings%s; lower it, or raise the ceiling", name,
                      strchr(name, '.'));
    }
}

void pool_settings_check(struct pool_settings *settings, struct pool_conflicts *conflicts)
{
    conflicts->count = 0;
    fill_in(settings);
    if (settings->core_size > settings->max_size)
        error_set(blame(conflicts, POOL_CORE_SIZE), ERROR_INVALID,
                  "core_size: %" PRId64 " is above max_size; use 0 to %" PRId64
                  ", or raise max_size",
                  settings->core_size, settings->max_size);
    if (settings->queue == QUEUE_DIRECT && settings->queue_capacity > 0)
        error_set(
            blame(conflicts, POOL_QUEUE_CAPACITY), ERROR_INVALID,
            "queue_capacity: a direct queue holds no jobs; use 0, or a fifo or priority queue");
    if (settings->queue == QUEUE_DIRECT && settings->rejection == REJECTION_DISCARD_OLDEST)
        error_set(blame(conflicts, POOL_REJECTION), ERROR_INVALID,
                  "rejection: a direct queue has no oldest job to discard; use another policy, or "
                  "a queue with a capacity above 0");
    if (settings->backend == BACKEND_SLURM)
        check_slurm(settings, conflicts);
    check_identity(settings, conflicts);
    check_ceilings(settings, conflicts);
}

bool pool_settings_resolve(struct pool_settings *settings, enum pool_field *culprit,
                           struct error *error)
{
    struct pool_conflicts conflicts;

    pool_settings_check(settings, &conflicts);
    if (conflicts.count == 0)
        return true;
    *culprit = conflicts.list[0].culprit;
    *error = conflicts.list[0].error;
    return false;
}

const char *pool_settings_warning(const struct pool_settings *settings, enum pool_field *culprit)
{
    if (settings->shares.length && settings->fair != FAIR_USER) {
        *culprit = POOL_SHARES;
        return "shares apply only under fair: user";
    }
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
