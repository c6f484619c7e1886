/* The subcommands of `schedule`. */
#include <stdio.h>
#include <stdlib.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/rpc/rpc.h"
#include "client/rpc/service_hint.h"
#include "client/submit/submission.h"
#include "client/submit/submission_check.h"
#include "client/view/timestamp.h"
#include "common/account.h"
#include "common/limits.h"
#include "common/paths.h"
#include "common/pitfalls.h"
#include "common/schedule_fields.h"

/* {name}, from the first operand. */
static json_t *schedule_params(const struct invocation *invocation)
{
    const char *name = invocation->operands[0];
    return json_pack("{so}", "name", json_bytes(name, strlen(name)));
}

static int print_schedule(const struct invocation *invocation, const json_t *schedule)
{
    const char *name = json_get_text(schedule, "name"), *state = json_get_text(schedule, "state");
    if (json_has(schedule, "reason"))
        report_warning("schedule %s is %s: %s", name, state, json_get_text(schedule, "reason"));
    if (invocation->json)
        output_json(schedule);
    else if (json_has(schedule, "next_run_at"))
        report_note("schedule %s: %s, next run at %s", name, state,
                    timestamp_with_day(json_get_time(schedule, "next_run_at")).text);
    else if (!json_has(schedule, "reason"))
        report_note("schedule %s: %s%s", name, state,
                    json_text_is(schedule, "cron", "@reboot") && strcmp(state, "active") == 0
                        ? ", next run after the next boot"
                        : "");
    return 0;
}

static struct schedule_spec timing;
static const struct option_group timing_group = {
    .title = "Schedule options",
    .table = &schedule_fields,
    .record = &timing,
    .hidden = TAG_NO_FLAG,
};

static struct add_options {
    uint64_t given;
    int64_t replace;
} add_options;

static const struct field add_fields[] = {
    {"replace", FIELD_BOOL, .offset = offsetof(struct add_options, replace),
     .help = "Change the schedule of this name, if there is one"},
};

/* The runs may go on for years, while a symlink such as `current` is meant to be moved. */
static void check_directory(const struct job_spec *job)
{
    const char *seen = getenv("PWD");
    if (seen && strcmp(seen, job->cwd.data) != 0 && paths_same_file(seen, job->cwd.data))
        report_hint("the runs will stay in %s, wherever a link leads later; -C \"$PWD\" follows it",
                    job->cwd.data);
}

static void warn_of_pitfalls(const struct job_spec *job, bool directory_named)
{
    struct error error;
    struct buffer warnings = {0};
    pitfalls_of_scheduled_job(job, &timing, &warnings);
    report_hints(&warnings);
    submission_check_program(job);
    submission_check_parameters(job);
    submission_check_stdin(job);
    if (!directory_named)
        check_directory(job);
    if (timing.user.length && !account_check_name(timing.user.data, &error))
        report_hint("--user: %s", error.message);
}

static json_t *read_definition(const struct invocation *invocation)
{
    struct invocation of_job = *invocation;
    of_job.operands++;
    of_job.operand_count--;
    const bool directory_named = field_given(submission_flags, JOB_CWD);
    const struct job_spec *job = submission_read(&of_job);
    struct error error;
    for (size_t i = 0; i < job_fields.count; i++)
        if (!schedule_check_job_field(job, i, &error))
            report_die_of(&error);
    warn_of_pitfalls(job, directory_named);
    json_t *params = schedule_params(invocation);
    json_object_set_new(params, "replace", json_boolean(add_options.replace));
    fields_write_given(&schedule_fields, &timing, params);
    fields_write_given(&job_fields, job, params);
    return params;
}

static int schedule_add_run(struct invocation *invocation)
{
    struct conn *conn = invocation->conn;
    json_auto_t *schedule =
        rpc_call(conn, "schedule.add", read_definition(invocation), RESEND_CHANGE);
    service_hint(conn);
    return print_schedule(invocation, schedule);
}

/* `schedule pause` is the method schedule.pause, and so on. */
static int schedule_plain_run(struct invocation *invocation)
{
    AUTO_FREE char *method =
        xasprintf("schedule.%s", invocation->command->name + strlen("schedule "));
    json_auto_t *schedule =
        rpc_call(invocation->conn, method, schedule_params(invocation), RESEND_CHANGE);
    return print_schedule(invocation, schedule);
}

static int schedule_rm_run(struct invocation *invocation)
{
    json_auto_t *result =
        rpc_call(invocation->conn, "schedule.remove", schedule_params(invocation), RESEND_NEVER);
    if (invocation->json)
        output_json(result);
    else if (json_has(result, "job"))
        report_note("removed schedule %s; its job %lld goes on", json_get_text(result, "name"),
                    json_get_int(result, "job"));
    else
        report_note("removed schedule %s", json_get_text(result, "name"));
    return 0;
}

static int schedule_run_run(struct invocation *invocation)
{
    json_auto_t *result =
        rpc_call(invocation->conn, "schedule.run", schedule_params(invocation), RESEND_NEVER);
    if (invocation->json)
        output_json(result);
    else
        printf("%lld\n", json_get_int(result, "id"));
    return 0;
}

const struct command command_schedule_add = {
    .name = "schedule add",
    .topic = TOPIC_SCHEDULES,
    ANY_OPERANDS("NAME " SUBMISSION_OPERANDS),
    .min_operands = 1,
    .summary = "Run a command again and again",
    .details = "Give one of --every, --fixed-delay and --cron. Each run is a job named NAME, and\n"
               "no two overlap.\n" SUBMISSION_HELP,
    .examples = "poolctl schedule add mail --every 5m -- mbsync -a\n"
                "poolctl schedule add backup --cron '0 3 * * *' --timeout 2h tar czf b.tgz src\n",
    .groups = {&timing_group, OPTION_GROUP(NULL, add_fields, &add_options), &submission_job_group,
               &submission_env_group},
    .takes_command = true,
    .own_operands = 1,
    .refused_tags = TAG_UNSCHEDULED,
    .run = schedule_add_run,
};

const struct command command_schedule_rm = {
    .name = "schedule rm",
    .topic = TOPIC_SCHEDULES,
    ONE_OPERAND("NAME"),
    .summary = "Remove a schedule; a run that has not ended goes on",
    .examples = "poolctl schedule rm mail\n",
    .run = schedule_rm_run,
};

const struct command command_schedule_pause = {
    .name = "schedule pause",
    .topic = TOPIC_SCHEDULES,
    ONE_OPERAND("NAME"),
    .summary = "Start no more runs of a schedule",
    .examples = "poolctl schedule pause mail\n",
    .run = schedule_plain_run,
};

const struct command command_schedule_resume = {
    .name = "schedule resume",
    .topic = TOPIC_SCHEDULES,
    ONE_OPERAND("NAME"),
    .summary = "Let a paused or stopped schedule go on",
    .details = "The runs in between are not made up.\n",
    .examples = "poolctl schedule resume mail\n",
    .run = schedule_plain_run,
};

const struct command command_schedule_run = {
    .name = "schedule run",
    .topic = TOPIC_SCHEDULES,
    ONE_OPERAND("NAME"),
    .summary = "Start an extra run now, and print its job's id",
    .examples = "poolctl logs -f \"$(poolctl schedule run backup)\"\n",
    .run = schedule_run_run,
};

static struct next_options {
    uint64_t given;
    int64_t count;
} next_options;

static const struct field next_fields[] = {
    {"count", FIELD_INT, .offset = offsetof(struct next_options, count), .min = 1,
     .max = LIMIT_FORECAST, .flag = 'n', .help = "How many times to show; 5 if not given"},
};

static int schedule_next_run(struct invocation *invocation)
{
    json_t *params = schedule_params(invocation);
    if (next_options.given)
        json_set_int(params, "count", next_options.count);
    json_auto_t *result = rpc_read(invocation->conn, "schedule.next", params);
    const json_t *times = json_object_get(result, "times");
    if (!json_text_is(result, "state", "active"))
        report_warning("schedule %s is %s; these are its times if it went on now",
                       invocation->operands[0], json_get_text(result, "state"));
    else if (json_array_size(times) == 0)
        report_note("schedule %s has no run before the next boot", invocation->operands[0]);
    if (invocation->json)
        output_json(times);
    else
        ARRAY_FOREACH (time, times)
            puts(timestamp_with_day(timestamp_read(time)).text);
    return 0;
}

const struct command command_schedule_next = {
    .name = "schedule next",
    .topic = TOPIC_SCHEDULES,
    ONE_OPERAND("NAME"),
    .summary = "Show when a schedule's coming runs start",
    .details = "The times are in your zone, and assume that runs take no time.\n",
    .examples = "poolctl schedule next backup --count 10\n",
    .groups = {OPTION_GROUP("Options", next_fields, &next_options)},
    .run = schedule_next_run,
};
