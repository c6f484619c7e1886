/* Changing a pool. */
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"
#include "common/account.h"
#include "common/pitfalls.h"
#include "common/pool_fields.h"

static int print_pool(const struct invocation *invocation, const json_t *pool)
{
    if (json_has(pool, "warning"))
        report_warning("%s", json_get_text(pool, "warning"));
    if (invocation->json)
        output_json(pool);
    else
        report_note("pool %s: %s, %lld worker%s (core %lld, max %lld), %lld running, %lld queued",
                    json_get_text(pool, "name"), json_get_text(pool, "state"),
                    json_get_int(pool, "workers"), report_plural(json_get_int(pool, "workers")),
                    json_get_int(pool, "core_size"), json_get_int(pool, "max_size"),
                    json_get_int(pool, "running"), json_get_int(pool, "queued"));
    return 0;
}

/* `pool pause` is the method pool.pause, and so on. */
static int pool_plain_run(struct invocation *invocation)
{
    AUTO_FREE char *method = xasprintf("pool.%s", invocation->command->name + strlen("pool "));
    json_auto_t *pool = rpc_call(invocation->conn, method,
                                 selector_of_pool(invocation->operands[0]), RESEND_CHANGE);
    return print_pool(invocation, pool);
}

static struct pool_settings settings;
static const struct option_group settings_group = {
    .title = "Settings",
    .table = &pool_fields,
    .record = &settings,
    .boolean_values = true,
};

static void check_account(const char *name)
{
    struct error error;
    if (*name && !account_check_name(name, &error))
        report_hint("%s", error.message);
}

static void warn_of_pitfalls(void)
{
    struct buffer warnings = {0};
    pitfalls_of_line(buffer_text(&settings.hooks.before), &warnings);
    pitfalls_of_line(buffer_text(&settings.hooks.after), &warnings);
    pitfalls_of_env(&settings.worker.env, &warnings);
    report_hints(&warnings);
    check_account(buffer_text(&settings.worker.user));
    WORDS_FOREACH (name, &settings.allow)
        check_account(name);
}

static int send_settings(const struct invocation *invocation, const char *method)
{
    json_t *params = selector_of_pool(invocation->operands[0]);
    fields_write_given(&pool_fields, &settings, params);
    json_auto_t *pool = rpc_call(invocation->conn, method, params, RESEND_CHANGE);
    warn_of_pitfalls();
    return print_pool(invocation, pool);
}

static int pool_add_run(struct invocation *invocation)
{
    return send_settings(invocation, "pool.add");
}

static int pool_set_run(struct invocation *invocation)
{
    if (fields_count_given(&pool_fields, &settings) == 0)
        report_die(EX_USAGE, "pool set needs a setting, such as --core-size 4");
    return send_settings(invocation, "pool.update");
}

static int pool_rm_run(struct invocation *invocation)
{
    json_auto_t *result = rpc_call(invocation->conn, "pool.remove",
                                   selector_of_pool(invocation->operands[0]), RESEND_NEVER);
    if (invocation->json)
        output_json(result);
    else
        report_note("removed pool %s", invocation->operands[0]);
    return 0;
}

static struct shutdown_options {
    uint64_t given;
    int64_t now, wait;
} shutdown_options;

#define AT(member) .offset = offsetof(struct shutdown_options, member)
static const struct field shutdown_fields[] = {
    {"now", FIELD_BOOL, AT(now), .help = "Cancel the queued jobs and kill the running ones"},
    {"wait", FIELD_BOOL, AT(wait), .help = "Return once no job is left"},
};

static int pool_shutdown_run(struct invocation *invocation)
{
    const char *name = invocation->operands[0];
    json_t *params = selector_of_pool(name);
    json_object_set_new(params, "now", json_boolean(shutdown_options.now));
    json_auto_t *pool = rpc_call(invocation->conn, "pool.shutdown", params, RESEND_CHANGE);
    if (!shutdown_options.wait)
        return print_pool(invocation, pool);
    json_auto_t *later = rpc_read(invocation->conn, "pool.wait", selector_of_pool(name));
    print_pool(invocation, later);
    if (json_text_is(later, "state", "terminated"))
        return 0;
    report_note("pool %s was started again before it terminated", name);
    return EXIT_UNSUCCESSFUL;
}

const struct command command_pool_add = {
    .name = "pool add",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("NAME"),
    .summary = "Add a pool, with no need for a config file",
    .details = "It is kept across restarts. With no size, it has a worker for each CPU.\n",
    .examples = "poolctl pool add downloads --max-size 2\n"
                "poolctl pool add build --core-size 4 --defaults-timeout 1h\n",
    .groups = {&settings_group},
    .run = pool_add_run,
};

const struct command command_pool_rm = {
    .name = "pool rm",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Remove a pool that 'pool add' made",
    .details = "It must have no unfinished job and no schedule. Its finished jobs stay.\n",
    .examples = "poolctl pool rm downloads\n",
    .run = pool_rm_run,
};

const struct command command_pool_set = {
    .name = "pool set",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Change a pool's settings while it runs",
    .details = "All change together or none does. They override the config file until\n"
               "'pool reset', or until the file's own value changes.\n",
    .examples = "poolctl pool set build --core-size 4 --max-size 8\n"
                "poolctl pool set build --queue-capacity 100 --rejection block\n",
    .groups = {&settings_group},
    .run = pool_set_run,
};

const struct command command_pool_reset = {
    .name = "pool reset",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Drop a pool's live changes, and go by how it was defined",
    .examples = "poolctl pool reset build\n",
    .run = pool_plain_run,
};

const struct command command_pool_pause = {
    .name = "pool pause",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Start no more jobs in a pool; running ones go on",
    .examples = "poolctl pool pause build\n",
    .run = pool_plain_run,
};

const struct command command_pool_resume = {
    .name = "pool resume",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Let a paused pool start jobs again",
    .examples = "poolctl pool resume build\n",
    .run = pool_plain_run,
};

const struct command command_pool_prestart = {
    .name = "pool prestart",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Start a pool's core workers now",
    .examples = "poolctl pool prestart build\n",
    .run = pool_plain_run,
};

const struct command command_pool_shutdown = {
    .name = "pool shutdown",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Close a pool to new jobs, and let it finish the rest",
    .details = "To drain a pool and keep it open, use 'poolctl wait --pool POOL'.\n",
    .examples = "poolctl pool shutdown build --wait\n"
                "poolctl pool shutdown build --now\n",
    .groups = {OPTION_GROUP("Options", shutdown_fields, &shutdown_options)},
    .run = pool_shutdown_run,
};

const struct command command_pool_start = {
    .name = "pool start",
    .topic = TOPIC_POOLS,
    ONE_OPERAND("POOL"),
    .summary = "Reopen a pool that was shut down",
    .examples = "poolctl pool start build\n",
    .run = pool_plain_run,
};
