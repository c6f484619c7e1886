#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/change.h"
#include "client/jobs/selector.h"
#include "client/submit/submission.h"

static struct set_options {
    uint64_t given;
    struct buffer to_pool, to_name, to_batch;
} options;

#define AT(member) .offset = offsetof(struct set_options, member)
static const struct field set_fields[] = {
    {"to_pool", FIELD_NAME, AT(to_pool), .help = "Move the jobs to this pool"},
    {"to_name", FIELD_LABEL, AT(to_name), .help = "Give them this name"},
    {"to_batch", FIELD_LABEL, AT(to_batch), .help = "Move them to this batch"},
};
static const struct field_table set_table = FIELD_TABLE(set_fields);

static bool take_filter(json_t *params, json_t *set, const char *name)
{
    return json_has(params, name) && !json_has(set, name) &&
           json_object_set(set, name, json_object_get(params, name)) == 0 &&
           json_object_del(params, name) == 0;
}

/* Scripts have long used --name and --batch as filters beside these. */
static bool changes_only_turn(const json_t *params)
{
    static const char *const names[] = {"priority", "pool", "cpus", "memory", "gpus", "uses"};
    const json_t *set = json_object_get(params, "set");
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        count += json_object_get(set, names[i]) != NULL;
    return count > 0 && count == json_object_size(set) && !json_has(params, "unset");
}

/* --pool, --name and --batch are filters, except where they can only be meant as new values. */
static void take_new_values(json_t *params)
{
    json_t *set = json_object_get(params, "set");
    for (size_t i = 0; i < COUNT_OF(set_fields); i++)
        if (field_given(&options, i))
            json_object_set_new(set, set_fields[i].name + strlen("to_"),
                                field_to_json(&set_table, i, &options));
    const bool has_ids = json_has(params, "ids");
    const bool sets_nothing = json_object_size(set) == 0 && !json_has(params, "unset");
    if (has_ids || (sets_nothing && json_object_size(params) > 2))
        take_filter(params, set, "pool");
    if (has_ids && !changes_only_turn(params)) {
        take_filter(params, set, "name");
        take_filter(params, set, "batch");
    }
}

/* What follows the -- is a command, unless it is all ids. */
static size_t count_words(const struct invocation *invocation)
{
    bool are_ids = !field_given(submission_flags, JOB_COMMAND);
    for (size_t i = 1; i <= invocation->after_dashes; i++)
        are_ids &= selector_is_like_id(invocation->operands[invocation->operand_count - i]);
    return are_ids ? 0 : invocation->after_dashes;
}

static int set_run(struct invocation *invocation)
{
    const size_t words = count_words(invocation);
    invocation->operand_count -= words;
    json_auto_t *params = selector_require(invocation, 0);
    const struct job_changes changes = submission_read_changes(
        invocation, invocation->operands + invocation->operand_count, words);
    change_put_fields(params, &changes);
    take_new_values(params);
    const json_t *set = json_object_get(params, "set");
    if (json_object_size(set) == 0 && !json_has(params, "unset"))
        report_die(EX_USAGE, "set needs a new value, such as --priority N, --timeout 1h or "
                             "--to-pool NAME");
    const int code = change_apply(invocation, &change_set, json_incref(params));
    if (code && json_has(params, "ids") && (json_has(params, "name") || json_has(params, "batch")))
        report_hint("here --name and --batch are filters; --to-name and --to-batch set them");
    if (code == 0)
        submission_report_start(&changes.set);
    return code;
}

const struct command command_set = {
    .name = "set",
    .topic = TOPIC_CHANGING,
    ANY_OPERANDS("SELECTOR [-- PROGRAM [ARG...]]"),
    .summary = "Change fields of jobs that have yet to start",
    .details = SELECTOR_HELP
    "A running job can be given a new --timeout and --name. -e adds to the variables.\n"
    "With ids, --pool, --name and --batch are new values. The last two stay filters\n"
    "if nothing else changes but the pool, the priority or the resources.\n",
    .examples = "poolctl set 7 --priority 10\n"
                "poolctl set last --timeout 3h --name 'long run'\n"
                "poolctl set 7 -- make -j8 check\n"
                "poolctl set --pool old --to-pool new\n"
                "poolctl set --batch align --memory 8G --unset timeout\n",
    .groups = {&submission_set_group, &submission_unset_group,
               &(const struct option_group){.table = &set_table, .record = &options},
               &selector_group},
    .acts_on = "unfinished",
    .run = set_run,
};
