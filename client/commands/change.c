/* cancel, retry, hold, release, set and prune: a method on a selector, and a count. */
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"
#include "common/job_fields.h"

struct change {
    const char *method;
    enum resend resend;
    const char *done;     /* "retried" */
    const char *eligible; /* what a job must be */
};

/* Steals the params. */
static int apply(const struct invocation *invocation, const struct change *change, json_t *params)
{
    /* A filter may match nothing, but an id that cannot be changed is a failure. */
    bool named =
        json_has(params, "ids") && !json_has(params, "state") && !json_has(params, "older_than");
    const json_t *ids = json_object_get(params, "ids");
    bool chosen = json_has(params, "state") ||
                  (json_array_size(ids) == 1 && json_is_integer(json_array_get(ids, 0)));
    json_auto_t *result = rpc_call(invocation->conn, change->method, params, change->resend);
    json_int_t count = json_get_int(result, "count"), refused = json_get_int(result, "refused");
    if (invocation->json)
        output_json(result);
    else if (count > 0)
        report_note("%s %lld job%s", change->done, count, report_plural(count));
    if (json_get_int(result, "succeeded") > 0 && !chosen)
        report_hint("%lld of them had succeeded; --state unsuccessful leaves such jobs out",
                    json_get_int(result, "succeeded"));
    if (refused > 0)
        report_note("%lld job%s not %s: %s", refused, refused == 1 ? " was" : "s were",
                    change->done, json_get_text(result, "reason"));
    else if (count == 0)
        report_note("no %s matches", change->eligible);
    if (json_get_bool(result, "ceiling"))
        return EX_NOPERM;
    return count == 0 && (refused > 0 || named) ? EXIT_UNSUCCESSFUL : 0;
}

static int cancel_run(struct invocation *invocation)
{
    json_auto_t *result =
        rpc_call(invocation->conn, "job.cancel", selector_require(invocation, 0), RESEND_CHANGE);
    json_int_t count = json_get_int(result, "count");
    if (invocation->json)
        output_json(result);
    else if (count == 0)
        report_note("no unfinished job matches");
    else
        report_note("cancelled %lld job%s", count, report_plural(count));
    return 0;
}

const struct command command_cancel = {
    .name = "cancel",
    ANY_OPERANDS("SELECTOR"),
    .summary = "Cancel jobs, and kill those that run",
    .details = SELECTOR_HELP "A running job gets TERM, and KILL after its kill_grace.\n",
    .examples = "poolctl cancel 7 9-12\n"
                "poolctl cancel --pool build --state queued\n",
    .groups = {&selector_group},
    .run = cancel_run,
};

static struct need_options {
    uint64_t given;
    int64_t cpus, memory, gpus;
    struct buffer uses;
} needs;

static const struct field need_fields[] = {
    {"cpus", FIELD_AMOUNT, offsetof(struct need_options, cpus),
     .help = "The CPUs to reserve; 0 for none"},
    {"memory", FIELD_SIZE, offsetof(struct need_options, memory), .automatic = true,
     .check = job_check_memory, .help = "The memory to reserve, or auto; 0 for none"},
    {"gpus", FIELD_AMOUNT, offsetof(struct need_options, gpus), .check = job_check_gpus,
     .help = "The GPUs to reserve; 0 for none"},
    {"uses", FIELD_COUNTS, offsetof(struct need_options, uses),
     .help = "The named resources to reserve, in place of their own; '' for none"},
};
static const struct field_table need_table = FIELD_TABLE(need_fields);
static const struct option_group need_group = {"New needs", &need_table, .record = &needs};

static json_t *given_needs(void)
{
    json_t *set = json_object();
    fields_write_given(&need_table, &needs, set);
    return set;
}

static int retry_run(struct invocation *invocation)
{
    /* Sent twice, it would run again what had ended again in between. */
    static const struct change change = {"job.retry", RESEND_NEVER, "retried", "finished job"};
    json_t *params = selector_require(invocation, 0);
    if (needs.given)
        json_object_set_new(params, "set", given_needs());
    return apply(invocation, &change, params);
}

const struct command command_retry = {
    .name = "retry",
    ANY_OPERANDS("SELECTOR"),
    .summary = "Run finished jobs again",
    .details = SELECTOR_HELP "A job keeps its id and its earlier logs. The jobs that were skipped\n"
                             "because of it wait for it again.\n",
    .examples = "poolctl retry 7\n"
                "poolctl retry --batch zip --state unsuccessful\n"
                "poolctl retry 7 --memory 16G\n",
    .groups = {&selector_group, &need_group},
    .run = retry_run,
};

static int hold_run(struct invocation *invocation)
{
    static const struct change change = {"job.hold", RESEND_CHANGE, "held", "unstarted job"};
    return apply(invocation, &change, selector_require(invocation, 0));
}

const struct command command_hold = {
    .name = "hold",
    ANY_OPERANDS("SELECTOR"),
    .summary = "Keep jobs from starting until they are released",
    .details = SELECTOR_HELP "Running jobs go on.\n",
    .examples = "poolctl hold 7 9-12\n"
                "poolctl hold --batch zip\n",
    .groups = {&selector_group},
    .run = hold_run,
};

static int release_run(struct invocation *invocation)
{
    static const struct change change = {"job.release", RESEND_CHANGE, "released", "held job"};
    return apply(invocation, &change, selector_require(invocation, 0));
}

const struct command command_release = {
    .name = "release",
    ANY_OPERANDS("SELECTOR"),
    .summary = "Let held jobs start",
    .details = SELECTOR_HELP,
    .examples = "poolctl release 7\n"
                "poolctl release --batch zip\n",
    .groups = {&selector_group},
    .run = release_run,
};

static struct set_options {
    uint64_t given;
    int64_t priority;
    struct buffer to_pool;
} set_options;

enum { SET_PRIORITY, SET_POOL };
static const struct field set_fields[] = {
    [SET_PRIORITY] = {"priority", FIELD_INT, offsetof(struct set_options, priority),
                      .min = INT32_MIN, .max = INT32_MAX, .help = "Higher runs first"},
    [SET_POOL] = {"to_pool", FIELD_NAME, offsetof(struct set_options, to_pool),
                  .help = "Move the jobs to this pool"},
};

static int set_run(struct invocation *invocation)
{
    static const struct change change = {"job.set", RESEND_CHANGE, "changed", "unstarted job"};
    json_t *params = selector_require(invocation, 0), *set = given_needs();
    if (field_given(&set_options, SET_PRIORITY))
        json_set_int(set, "priority", set_options.priority);
    if (field_given(&set_options, SET_POOL)) {
        json_object_set_new(set, "pool", json_string(buffer_text(&set_options.to_pool)));
    } else if (json_has(params, "pool") &&
               (json_has(params, "ids") ||
                (!json_object_size(set) && json_object_size(params) > 1))) {
        json_object_set(set, "pool", json_object_get(params, "pool"));
        json_object_del(params, "pool");
    }
    if (json_object_size(set) == 0)
        report_die(EX_USAGE,
                   "set needs --priority N or --to-pool NAME, or a need such as --cpus N");
    json_object_set_new(params, "set", set);
    return apply(invocation, &change, params);
}

const struct command command_set = {
    .name = "set",
    ANY_OPERANDS("SELECTOR"),
    .summary = "Change the priority, pool or needs of jobs that have yet to start",
    .details = SELECTOR_HELP
    "--pool means --to-pool when ids are given, or when there is another filter and\n"
    "nothing else to set.\n",
    .examples = "poolctl set 7 --priority 10\n"
                "poolctl set 7 9-12 --pool fast\n"
                "poolctl set --pool old --to-pool new\n"
                "poolctl set --batch align --memory 8G\n",
    .groups = {OPTION_GROUP("Options", set_fields, &set_options), &need_group, &selector_group},
    .run = set_run,
};

static struct prune_options {
    uint64_t given;
    int64_t older_than;
} prune_options;

static const struct field prune_fields[] = {
    {"older_than", FIELD_DURATION, offsetof(struct prune_options, older_than),
     .help = "Only jobs that ended at least this long ago"},
};

static int prune_run(struct invocation *invocation)
{
    static const struct change change = {"job.prune", RESEND_CHANGE, "pruned", "finished job"};
    json_t *params =
        prune_options.given ? selector_read(invocation, 0) : selector_require(invocation, 0);
    if (json_object_size(params) == 0)
        json_object_set_new(params, "all", json_true());
    fields_write_given(&(struct field_table)FIELD_TABLE(prune_fields), &prune_options, params);
    return apply(invocation, &change, params);
}

const struct command command_prune = {
    .name = "prune",
    ANY_OPERANDS("SELECTOR"),
    .summary = "Delete finished jobs and their output",
    .details = SELECTOR_HELP "A job with unfinished dependants stays. Batches keep their totals.\n",
    .examples = "poolctl prune --batch zip --state succeeded\n"
                "poolctl prune --older-than 7d\n",
    .groups = {OPTION_GROUP("Options", prune_fields, &prune_options), &selector_group},
    .run = prune_run,
};
