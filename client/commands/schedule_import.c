#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/cli/command.h"
#include "client/crontab/differences.h"
#include "client/crontab/earlier.h"
#include "client/crontab/names.h"
#include "client/crontab/yaml.h"
#include "client/io/input.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/rpc/rpc.h"
#include "client/submit/submission.h"
#include "client/view/job.h"
#include "client/view/table.h"
#include "client/view/timestamp.h"
#include "common/account.h"
#include "common/limits.h"

#define STDIN_LABEL "stdin"

static struct import_options {
    uint64_t given;
    int64_t with_users, dry_run, yaml, replace;
    struct buffer prefix;
} options;

#define AT(member) .offset = offsetof(struct import_options, member)
static const struct field import_fields[] = {
    {"with_users", FIELD_BOOL, AT(with_users),
     .help = "Each line names its user, as in /etc/crontab and /etc/cron.d"},
    {"dry_run", FIELD_BOOL, AT(dry_run), .help = "Add nothing, and show each line's next runs"},
    {"yaml", FIELD_BOOL, AT(yaml), .help = "Add nothing, and print them as a config file"},
    {"replace", FIELD_BOOL, AT(replace), .help = "Update the schedules of lines that were edited"},
    {"prefix", FIELD_NAME, AT(prefix), .help = "Begin each name with this"},
};

static struct schedule_spec timing_flags;
static const struct option_group timing_group = {"For every line", &schedule_fields, &timing_flags,
                                                 .hidden = TAG_UNIMPORTED | TAG_NO_FLAG};

/* What editors and package managers leave in /etc/cron.d, and cron passes over. */
static bool is_stale_copy(const char *path)
{
    static const char *const patterns[] = {".*", "*~", "*.dpkg-*", "*.ucf-*", "*.rpm*"};
    for (size_t i = 0; options.with_users && i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], basename(path), 0) == 0)
            return true;
    return false;
}

static const char *label_of(const char *path)
{
    return strcmp(path, "-") == 0 ? STDIN_LABEL : path;
}

static void read_file(struct crontab *crontab, const char *path)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    const char *label = label_of(path);
    AUTO_CLOSE int fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer text = {0};
    if (fd < 0 || !input_read_at_least(fd, &text, LIMIT_CRONTAB_BYTES + 1))
        report_die(EX_NOINPUT, "cannot read %s: %s", label, strerror(errno));
    if (text.length > LIMIT_CRONTAB_BYTES)
        report_die(EX_USAGE, "%s is past the limit of %s", label,
                   size_format(LIMIT_CRONTAB_BYTES).text);
    if (options.with_users && strchr(basename(path), '.'))
        report_warning(
            "%s is imported, although in /etc/cron.d Debian's cron ignores a name with a dot",
            path);
    crontab_parse(crontab, label, &text);
}

static void read_files(const struct invocation *invocation, struct crontab *crontab)
{
    for (size_t i = 0; i < invocation->operand_count; i++) {
        if (is_stale_copy(invocation->operands[i]))
            report_note("%s is left out, as cron leaves it out", invocation->operands[i]);
        else
            read_file(crontab, invocation->operands[i]);
    }
    WORDS_FOREACH (problem, &crontab->problems)
        report_note("%s", problem);
    if (crontab->problems.length)
        report_die(EX_USAGE, "nothing was imported");
}

/* A flag takes the place of what the line says, but -e and --env-file add to it. Cron's rule of
 * when to mail does not hold for --notify. */
static void apply_flags(struct crontab_line *line, const char *own_name)
{
    struct job_spec flags = *submission_flags;
    struct job_spec *job = &line->job;
    buffer_append(&job->env, flags.env.data, flags.env.length);
    buffer_append(&job->env_file, flags.env_file.data, flags.env_file.length);
    field_clear_given(&flags, JOB_ENV);
    field_clear_given(&flags, JOB_ENV_FILE);
    if (flags.notify.length && !field_given(&flags, JOB_NOTIFY_ON)) {
        field_read_text(&job_fields, JOB_MAIL_ON, buffer_text(&job->notify_on), job,
                        &(struct error){0});
        field_clear_given(job, JOB_NOTIFY_ON);
    }
    fields_overlay(&job_fields, job, &flags);
    fields_overlay(&schedule_fields, &line->timing, &timing_flags);
    if (job->mail.length == 0 && !field_given(&flags, JOB_NOTIFY_ON))
        field_clear_given(job, JOB_NOTIFY_ON);
    if (geteuid() != 0 && strcmp(buffer_text(&line->timing.user), own_name) == 0)
        field_clear_given(&line->timing, SCHEDULE_USER);
}

/* What tells this crontab from others at the next import. To be freed. */
static char *origin_of(const char *file)
{
    AUTO_FREE char *path = strcmp(file, STDIN_LABEL) == 0 ? NULL : realpath(file, NULL);
    return xasprintf("%s%s%s", path ? path : STDIN_LABEL, timing_flags.user.length ? " for " : "",
                     buffer_text(&timing_flags.user));
}

static json_t *params_of(const struct crontab_line *line)
{
    const bool by_file = options.with_users && strcmp(line->file, STDIN_LABEL) != 0;
    const char *prefix = options.prefix.length ? options.prefix.data : by_file ? line->file : "";
    AUTO_FREE char *name =
        names_from_command(line->job.command.data, basename(prefix), !options.prefix.length);
    json_t *params = json_pack("{ss sb}", "name", name, "replace", options.replace != 0);
    struct error error;
    for (size_t i = 0; i < job_fields.count; i++)
        if (!schedule_check_job_field(&line->job, i, &error))
            report_die_of(&error);
    if (!job_spec_check(&line->job, &error))
        report_die_of(&error);
    fields_write_given(&schedule_fields, &line->timing, params);
    fields_write_given(&job_fields, &line->job, params);
    AUTO_FREE char *origin = origin_of(line->file);
    if (!options.yaml)
        json_object_set_new(params, "origin", json_bytes(origin, strlen(origin)));
    return params;
}

static json_t *own_schedules(struct conn *conn, const char *own_name)
{
    json_auto_t *all = rpc_list_all(conn, "schedule.list", "schedules");
    json_t *own = json_object();
    ARRAY_FOREACH (schedule, all)
        if (json_text_is(schedule, "owner", own_name))
            json_object_set(own, json_get_text(schedule, "name"), schedule);
    return own;
}

static json_t *send_schedules(struct conn *conn, const struct crontab *crontab, json_t *schedules,
                              const json_t *existing)
{
    AUTO_CALL struct call call = rpc_new(
        "schedule.add_many",
        json_pack("{sO sb}", "schedules", schedules, "check", options.dry_run != 0), RESEND_CHANGE);
    rpc_finish(conn, &call);
    const json_t *data = json_object_get(call.refusal, "data");
    const size_t index = (size_t)json_get_int(data, "index");
    if (!json_has(data, "index") || index >= crontab->count)
        return json_incref(json_object_get(rpc_result(&call), "schedules"));
    struct error error;
    rpc_error(&call, &error);
    report_note("%s:%zu: %s", crontab->lines[index].file, crontab->lines[index].number,
                error.message);
    if (strstr(error.message, "--replace")) {
        earlier_report_change(json_array_get(schedules, index), existing);
        report_note("if that is another job, --prefix gives this one another name");
    }
    report_die(report_exit_code(error.reason), "nothing was imported");
}

static void add_row(struct table *table, const json_t *result)
{
    AUTO_BUFFER struct buffer times = {0}, command = job_command(result);
    ARRAY_FOREACH (time, json_object_get(result, "times"))
        if (time_at == 0 || options.dry_run)
            buffer_printf(&times, "%s%s", time_at ? ", " : "",
                          timestamp_local(timestamp_read(time), "%a %F %R").text);
    table_cell(table, NULL, json_get_text(result, "name"));
    table_cell(table, NULL, json_get_text(result, "change"));
    table_cell(table, NULL, json_get_text(result, "cron"));
    table_cell(table, NULL, times.length ? times.data : "the next boot");
    table_cell(table, NULL, buffer_text(&command));
}

static void print_results(const struct crontab *crontab, const json_t *results, bool json)
{
    const struct column columns[] = {{.title = "SCHEDULE"},
                                     {.title = options.dry_run ? "WOULD BE" : "CHANGE"},
                                     {.title = "WHEN"},
                                     {.title = "NEXT"},
                                     {"COMMAND", .shrinks = true}};
    ARRAY_FOREACH (result, results) {
        const struct crontab_line *line = &crontab->lines[result_at];
        json_object_set_new(result, "file", json_bytes(line->file, strlen(line->file)));
        json_set_int(result, "line", (json_int_t)line->number);
        field_write(&schedule_fields, SCHEDULE_CRON, &line->timing, result);
        field_write(&job_fields, JOB_COMMAND, &line->job, result);
    }
    if (json)
        output_json(results);
    else if (crontab->count)
        table_print_array(columns, COUNT_OF(columns), results, add_row);
}

static void import_lines(const struct invocation *invocation, struct crontab *crontab,
                         const char *own_name)
{
    json_auto_t *schedules = json_array();
    for (size_t i = 0; i < crontab->count; i++) {
        apply_flags(&crontab->lines[i], own_name);
        json_array_append_new(schedules, params_of(&crontab->lines[i]));
    }
    json_auto_t *existing = options.yaml ? NULL : own_schedules(invocation->conn, own_name);
    names_make_unique(schedules, existing, options.replace);
    if (options.yaml) {
        yaml_print(crontab, schedules);
        if (crontab->count)
            differences_report(crontab, NULL);
        return;
    }
    json_auto_t *results = send_schedules(invocation->conn, crontab, schedules, existing);
    print_results(crontab, results, invocation->json);
    output_flush();
    if (crontab->count)
        differences_report(crontab, invocation->conn);
    ARRAY_FOREACH (result, results)
        if (json_text_is(result, "change", "replaced"))
            earlier_report_change(json_array_get(schedules, result_at), existing);
    for (size_t i = 0; i < invocation->operand_count; i++) {
        AUTO_FREE char *origin = origin_of(label_of(invocation->operands[i]));
        earlier_report_dropped(origin, schedules, existing);
    }
}

static int import_run(struct invocation *invocation)
{
    if (options.yaml && (options.dry_run || invocation->json))
        report_die(EX_USAGE, "--yaml goes with neither --dry-run nor --json");
    if (options.with_users && timing_flags.user.length)
        report_die(EX_USAGE, "--user is for a crontab whose lines name no user");
    WORDS_FOREACH (file, &submission_flags->env_file)
        if (!strchr("/~", file[*file == '-']))
            report_die(EX_USAGE,
                       "--env-file: each line runs in its own home, so give a full path, or ~/%s",
                       file);
    struct account own __attribute__((cleanup(account_free)));
    account_own(&own);
    struct crontab crontab __attribute__((cleanup(crontab_free))) = {
        options.with_users, .owner = timing_flags.user.length ? timing_flags.user.data : own.name};
    read_files(invocation, &crontab);
    import_lines(invocation, &crontab, own.name);
    if (crontab.count == 0)
        report_warning("there is no line with a time and a command, so nothing was imported");
    return 0;
}

const struct command command_schedule_import = {
    .name = "schedule import",
    .topic = TOPIC_SCHEDULES,
    ANY_OPERANDS("FILE..."),
    .min_operands = 1,
    .summary = "Add the lines of a crontab as schedules",
    .details = "- is stdin. All lines are added, or none, and a second import changes nothing.\n"
               "Each gets the shell, variables, directory and mail that cron gave it, and is\n"
               "named after its program. The crontab itself is left as it is.\n"
               "Here --missed is skip and --leftovers keep, unless you give them.\n",
    .examples = "crontab -l | poolctl schedule import --dry-run -\n"
                "crontab -l | poolctl schedule import --notify-on output,failure -\n"
                "poolctl schedule import --with-users --yaml /etc/cron.d/*\n",
    .groups = {OPTION_GROUP("Options", import_fields, &options), &timing_group,
               &submission_import_group},
    .refused_tags = TAG_UNSCHEDULED,
    .run = import_run,
};
