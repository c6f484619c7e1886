#include "client/io/json.h"
#include "client/io/output.h"
#include "client/jobs/selector.h"
#include "client/logs/log_writer.h"
#include "client/view/details.h"
#include "client/view/job.h"
#include "client/view/notices.h"
#include "client/view/table.h"
#include "client/view/timestamp.h"

enum { LABEL = 12 };

static struct show_options {
    uint64_t given;
    int64_t env;
} options;

static const struct field show_fields[] = {
    {"env", FIELD_BOOL, .offset = offsetof(struct show_options, env),
     .help = "Also show the job's environment, which may hold secrets"},
};

static void print_identity(const json_t *job)
{
    AUTO_BUFFER struct buffer command = job_command(job);
    details_row(LABEL, "job", COLOUR_BOLD, "%lld", json_get_int(job, "id"));
    details_bytes(LABEL, "name", json_object_get(job, "name"));
    details_row(LABEL, "command", NULL, "%s", buffer_text(&command));
    details_bytes(LABEL, "directory", json_object_get(job, "cwd"));
    static const char *const keys[] = {"pool", "batch", "user"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        details_bytes(LABEL, keys[i], json_object_get(job, keys[i]));
}

static void print_stream(const char *name, const json_t *total)
{
    struct short_text kept = size_format(json_get_int(total, "bytes"));
    if (json_get_int(total, "dropped"))
        details_row(LABEL, name, COLOUR_YELLOW, "%s, and %s cut after byte %lld", kept.text,
                    size_format(json_get_int(total, "dropped")).text,
                    json_get_int(total, "cut_at"));
    else if (json_get_int(total, "bytes"))
        details_row(LABEL, name, NULL, "%s", kept.text);
}

static void print_resources(const json_t *job)
{
    AUTO_BUFFER struct buffer cards = {0};
    ARRAY_FOREACH (id, json_object_get(job, "gpu_ids"))
        buffer_printf(&cards, "%s%s", id_at ? "," : "", json_string_value(id));
    details_row(LABEL, "GPU ids", NULL, "%s", buffer_text(&cards));
    if (json_text_is(job, "memory", "auto") && json_has(job, "reserved_memory_bytes"))
        details_row(LABEL, "reserved", NULL, "%s",
                    size_format(json_get_int(job, "reserved_memory_bytes")).text);
    if (json_has(job, "peak_memory_bytes"))
        details_row(LABEL, "peak memory", NULL, "%s",
                    size_format(json_get_int(job, "peak_memory_bytes")).text);
    else if (json_has(job, "max_rss_bytes"))
        details_row(LABEL, "peak memory", NULL, "%s in its largest process",
                    size_format(json_get_int(job, "max_rss_bytes")).text);
}

static void print_progress(const json_t *job)
{
    details_row(LABEL, "state", job_colour(job), "%s", json_get_text(job, "state"));
    details_sentence(LABEL, "reason", json_get_text(job, "reason"));
    details_row(LABEL, json_has(job, "signal") ? "signal" : "exit code", NULL, "%s",
                job_status(job).text);
    details_row(LABEL, "paused", COLOUR_YELLOW, "%s", timestamp_format(job, "paused_at").text);
    if (json_has(job, "pid"))
        details_row(LABEL, "pid", NULL, "%lld", json_get_int(job, "pid"));
    if (json_has(job, "worker"))
        details_row(LABEL, "worker", NULL, "%lld", json_get_int(job, "worker"));
    if (json_has(job, "slot"))
        details_row(LABEL, "slot", NULL, "%lld", json_get_int(job, "slot"));
    if (json_has(job, "backend_id"))
        details_row(LABEL, "Slurm job", NULL, "%lld", json_get_int(job, "backend_id"));
    details_bytes(LABEL, "node", json_object_get(job, "node"));
    details_row(LABEL, "submitted", NULL, "%s", timestamp_format(job, "submitted_at").text);
    details_row(LABEL, "held", NULL, "%s",
                json_get_bool(job, "held") ? "until it is released" : "");
    details_row(LABEL, "due", NULL, "%s", timestamp_format(job, "due_at").text);
    details_row(LABEL, "started", NULL, "%s", timestamp_format(job, "started_at").text);
    details_row(LABEL, "finished", NULL, "%s", timestamp_format(job, "finished_at").text);
    details_row(LABEL, "run time", NULL, "%s", job_run_time(job).text);
    if (json_has(job, "cpu_seconds"))
        details_row(LABEL, "CPU time", NULL, "%s",
                    elapsed_format(json_get_ms(job, "cpu_seconds")).text);
    print_resources(job);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        print_stream(stream_names[stream],
                     json_object_get(json_object_get(job, "output"), stream_names[stream]));
}

static void add_attempt(struct table *table, const json_t *attempt)
{
    table_number(table, attempt, "attempt");
    table_cell(table, job_colour(attempt), json_get_text(attempt, "state"));
    table_cell(table, NULL, job_status(attempt).text);
    table_number(table, attempt, "worker");
    table_cell(table, NULL, timestamp_brief(attempt, "started_at").text);
    table_cell(table, NULL, job_run_time(attempt).text);
    table_cell(table, NULL, json_get_text(attempt, "reason"));
}

static void print_attempts(const json_t *attempts)
{
    static const struct column columns[] = {
        {"ATTEMPT", .right = true},  {.title = "STATE"},   {"EXIT", .right = true},
        {"WORKER", .right = true},   {.title = "STARTED"}, {"TIME", .right = true},
        {"REASON", .shrinks = true},
    };
    details_heading("Attempts");
    table_print_array(columns, COUNT_OF(columns), attempts, add_attempt);
}

static void print_environment(const json_t *job)
{
    json_auto_t *env = json_object();
    json_object_update(env, json_object_get(job, "base_env"));
    json_object_update(env, json_object_get(job, "env"));
    details_heading("Environment");
    const char *name;
    const json_t *value;
    json_object_foreach (env, name, value) {
        AUTO_BUFFER struct buffer bytes = json_to_buffer(value);
        details_row(0, "", NULL, "%s=%s", name, buffer_text(&bytes));
    }
}

static int show_run(struct invocation *invocation)
{
    json_t *params =
        json_pack("{sI sb}", "id", selector_read_id(invocation), "env", options.env != 0);
    json_auto_t *job = rpc_read(invocation->conn, "job.get", params);
    if (invocation->json) {
        output_json(job);
        return 0;
    }
    print_identity(job);
    print_progress(job);
    notices_print(LABEL, job);
    details_heading("Settings");
    details_job_settings(LABEL, job);
    const json_t *attempts = json_object_get(job, "attempts");
    /* The rows above tell all about a lone attempt, unless the job waits for another. */
    if (json_array_size(attempts) > 1 ||
        (json_array_size(attempts) == 1 &&
         !json_text_is(json_array_get(attempts, 0), "state", json_get_text(job, "state"))))
        print_attempts(attempts);
    if (options.env)
        print_environment(job);
    return 0;
}

const struct command command_show = {
    .name = "show",
    .topic = TOPIC_EVERYDAY,
    ONE_OPERAND("ID"),
    .summary = "Show one job and its attempts",
    .examples = "poolctl show 7\n"
                "poolctl show 7 --json | jq .exit_code\n",
    .groups = {OPTION_GROUP("Options", show_fields, &options)},
    .run = show_run,
};
