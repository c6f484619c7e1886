/* cancel, retry, hold, release, start, pause, resume and prune: a method on a selector, and a
 * count. */
#include "client/jobs/change.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"
#include "common/job_fields.h"

static int cancel_run(struct invocation *invocation)
{
    json_auto_t *selector = selector_require(invocation, 0);
    json_auto_t *result = rpc_call(invocation->conn, change_cancel.method, json_incref(selector),
                                   change_cancel.resend);
    json_int_t count = json_get_int(result, "count");
    if (invocation->json)
        output_json(result);
    else if (count == 0)
        report_note("no %s matches", change_cancel.eligible);
    else
        report_note("%s %lld job%s", change_cancel.done, count, report_plural(count));
    if (count == 0)
        selector_hint_of_match(selector);
    return 0;
}

const struct command command_cancel = {
    .name = "cancel",
    .topic = TOPIC_EVERYDAY,
    ANY_OPERANDS("SELECTOR"),
    .summary = "Cancel jobs, and kill those that run",
    .details = SELECTOR_HELP "A running job gets TERM, and KILL after its kill_grace.\n",
    .examples = "poolctl cancel 7 9-12\n"
                "poolctl cancel --pool build --state queued\n",
    .groups = {&selector_group},
    .acts_on = "unfinished",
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

static int retry_run(struct invocation *invocation)
{
    json_t *params = selector_require(invocation, 0);
    json_auto_t *set = json_object();
    fields_write_given(&need_table, &needs, set);
    if (needs.given)
        json_object_set(params, "set", set);
    return change_apply(invocation, &change_retry, params);
}

const struct command command_retry = {
    .name = "retry",
    .topic = TOPIC_CHANGING,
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
    return change_apply(invocation, &change_hold, selector_require(invocation, 0));
}

const struct command command_hold = {
    .name = "hold",
    .topic = TOPIC_CHANGING,
    ANY_OPERANDS("SELECTOR"),
    .summary = "Keep jobs from starting until they are released",
    .details = SELECTOR_HELP "Running jobs go on.\n",
    .examples = "poolctl hold 7 9-12\n"
                "poolctl hold --batch zip\n",
    .groups = {&selector_group},
    .acts_on = "unfinished",
    .run = hold_run,
};

static int release_run(struct invocation *invocation)
{
    return change_apply(invocation, &change_release, selector_require(invocation, 0));
}

const struct command command_release = {
    .name = "release",
    .topic = TOPIC_CHANGING,
    ANY_OPERANDS("SELECTOR"),
    .summary = "Let held jobs start",
    .details = SELECTOR_HELP,
    .examples = "poolctl release 7\n"
                "poolctl release --batch zip\n",
    .groups = {&selector_group},
    .acts_on = "waiting",
    .run = release_run,
};

static int start_run(struct invocation *invocation)
{
    return change_apply(invocation, &change_start, selector_require(invocation, 0));
}

const struct command command_start = {
    .name = "start",
    .topic = TOPIC_CHANGING,
    ANY_OPERANDS("SELECTOR"),
    .summary = "Start queued, held or delayed jobs now",
    .details = SELECTOR_HELP
    "A job starts even if its pool is full or paused, or its resources are taken.\n"
    "On a shared daemon, only root may pass such a limit.\n",
    .examples = "poolctl start 7\n"
                "poolctl start last\n",
    .groups = {&selector_group},
    .acts_on = "unfinished",
    .run = start_run,
};

static int pause_run(struct invocation *invocation)
{
    return change_apply(invocation, &change_pause, selector_require(invocation, 0));
}

const struct command command_pause = {
    .name = "pause",
    .topic = TOPIC_RUNNING,
    ANY_OPERANDS("SELECTOR"),
    .summary = "Stop running jobs' processes until they are resumed",
    .details = SELECTOR_HELP
    "A paused job keeps its worker and its resources, and its timeout stands still.\n"
    "To keep jobs from starting, use 'hold' or 'pool pause'.\n",
    .examples = "poolctl pause 7\n"
                "poolctl pause --pool build\n",
    .groups = {&selector_group},
    .acts_on = "running",
    .run = pause_run,
};

static int resume_run(struct invocation *invocation)
{
    return change_apply(invocation, &change_resume, selector_require(invocation, 0));
}

const struct command command_resume = {
    .name = "resume",
    .topic = TOPIC_RUNNING,
    ANY_OPERANDS("SELECTOR"),
    .summary = "Let paused jobs go on",
    .details = SELECTOR_HELP,
    .examples = "poolctl resume 7\n"
                "poolctl resume --all\n",
    .groups = {&selector_group},
    .acts_on = "running",
    .run = resume_run,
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
    json_t *params =
        prune_options.given ? selector_read(invocation, 0) : selector_require(invocation, 0);
    if (json_object_size(params) == 0)
        json_object_set_new(params, "all", json_true());
    fields_write_given(&(struct field_table)FIELD_TABLE(prune_fields), &prune_options, params);
    return change_apply(invocation, &change_prune, params);
}

const struct command command_prune = {
    .name = "prune",
    .topic = TOPIC_CHANGING,
    ANY_OPERANDS("SELECTOR"),
    .summary = "Delete finished jobs and their output",
    .details = SELECTOR_HELP "A job with unfinished dependants stays. Batches keep their totals.\n",
    .examples = "poolctl prune --batch zip --state succeeded\n"
                "poolctl prune --older-than 7d\n",
    .groups = {OPTION_GROUP("Options", prune_fields, &prune_options), &selector_group},
    .run = prune_run,
};
