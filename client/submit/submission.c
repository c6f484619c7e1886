#include "client/submit/submission.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/io/input.h"
#include "client/io/json.h"
#include "client/io/report.h"
#include "client/io/terminal.h"
#include "client/jobs/selector.h"
#include "client/rpc/rpc.h"
#include "client/submit/submission_check.h"
#include "client/submit/upload.h"
#include "client/view/timestamp.h"
#include "common/clock.h"
#include "common/instant.h"
#include "common/limits.h"
#include "common/paths.h"
#include "common/pitfalls.h"
#include "common/text.h"

static struct job_spec job;
const struct job_spec *const submission_flags = &job;
static bool at_was_local;

/* The daemon may be in another zone, so a local time is resolved here. */
static bool read_start_time(const char *text, struct job_spec *spec, struct error *error)
{
    int64_t now = clock_wall_ms();
    if (!instant_parse_local(text, now, &spec->at, error))
        return error_prefix(error, "at: ");
    if (spec->at < now)
        report_warning("--at %s is in the past, so there is no wait", text);
    at_was_local = spec->at > now && !instant_parse(text, &(int64_t){0}, &(struct error){0});
    field_mark_given(spec, JOB_AT);
    return true;
}

void submission_report_start(const struct job_spec *spec)
{
    if (at_was_local && pitfalls_are_wanted())
        report_note("due at %s, in %s", timestamp_with_day(spec->at).text,
                    elapsed_format(spec->at - clock_wall_ms()).text);
}

static bool read_job_flag(size_t index, const char *text, void *record, struct error *error)
{
    if (index == JOB_AT)
        return read_start_time(text, record, error);
    if (index == JOB_STDIN) /* read once the command line is known to be good */
        text = "";
    if (index != JOB_ENV || !*text || strchr(text, '='))
        return field_read_text(&job_fields, index, text, record, error);
    const char *value = getenv(text);
    if (!value) {
        report_warning("-e %s: there is no such variable to pass on", text);
        return true;
    }
    AUTO_FREE char *entry = xasprintf("%s=%s", text, value);
    return field_read_text(&job_fields, index, entry, record, error);
}

const struct option_group submission_job_group = {
    .title = "Job options",
    .table = &job_fields,
    .record = &job,
    .hidden = TAG_NO_FLAG,
    .read = read_job_flag,
};

const struct option_group submission_shared_group = {
    .title = "Job options",
    .table = &job_fields,
    .record = &job,
    .hidden = TAG_NO_FLAG | TAG_UNSHARED,
    .read = read_job_flag,
};

const struct option_group submission_import_group = {
    .table = &job_fields,
    .record = &job,
    .hidden = TAG_NO_FLAG | TAG_UNIMPORTED,
    .read = read_job_flag,
};

const struct option_group submission_set_group = {
    .title = "New values",
    .table = &job_fields,
    .record = &job,
    .hidden = TAG_NO_FLAG | TAG_FILTER,
    .read = read_job_flag,
};

static struct unset_options {
    uint64_t given;
    struct buffer names;
} unset_options;

static const struct field unset_fields[] = {
    {"unset", FIELD_LIST, offsetof(struct unset_options, names), .separators = ", ",
     .value_name = "FIELD", .help = "Give these fields their defaults again, as in timeout,after"},
};
static const struct field_table unset_table = FIELD_TABLE(unset_fields);
const struct option_group submission_unset_group = {.table = &unset_table,
                                                    .record = &unset_options};

static struct env_options {
    uint64_t given;
    int64_t clean_env;
} env_options;

static const struct field env_fields[] = {
    {"clean_env", FIELD_BOOL, .offset = offsetof(struct env_options, clean_env),
     .help = "Start from a minimal login environment, not from this one"},
};
static const struct field_table env_table = FIELD_TABLE(env_fields);
const struct option_group submission_env_group = {.table = &env_table, .record = &env_options};

static void take_words(struct job_spec *spec, char *const *words, size_t count)
{
    const bool has_line = field_given(spec, JOB_COMMAND);
    for (size_t i = 0; i < count; i++) {
        buffer_append_word(has_line ? &spec->args : &spec->argv, words[i]);
        field_mark_given(spec, has_line ? JOB_ARGS : JOB_ARGV);
    }
}

static bool has_no_symlink(const char *path)
{
    AUTO_FREE char *real = realpath(*path ? path : "/", NULL);
    return real && (!*path || strcmp(real, path) == 0);
}

/* Normalizes the path but keeps its symlinks, so that the job follows them when it starts. */
static void join_path(struct buffer *path, const char *here, const char *typed)
{
    struct buffer joined = {0};
    AUTO_FREE char *copy = xstrdup(typed);
    buffer_set_text(&joined, strcmp(here, "/") == 0 ? "" : here);
    for (char *rest = copy; rest;) {
        const char *part = strsep(&rest, "/"), *slash = strrchr(buffer_text(&joined), '/');
        if (strcmp(part, "..") == 0 && has_no_symlink(buffer_text(&joined))) {
            joined.length = slash ? (size_t)(slash - joined.data) : 0;
            buffer_append(&joined, "", 0);
        } else if (*part && strcmp(part, ".") != 0) {
            buffer_printf(&joined, "/%s", part);
        }
    }
    buffer_set_text(path, joined.length ? joined.data : "/");
    buffer_free(&joined);
}

static void take_directory(struct job_spec *spec)
{
    bool named = field_given(spec, JOB_CWD);
    if (named && spec->cwd.length == 0)
        report_die(EX_USAGE, "cwd: cannot be empty; for the current directory, leave -C out");
    if (paths_is_in_home(buffer_text(&spec->cwd)))
        return;
    if (buffer_text(&spec->cwd)[0] != '/') {
        AUTO_FREE char *here = getcwd(NULL, 0);
        if (!here)
            report_die(EX_USAGE, "the current directory %s; change to another, or give one with -C",
                       errno == ENOENT ? "no longer exists" : "cannot be named");
        join_path(&spec->cwd, here, buffer_text(&spec->cwd));
        field_mark_given(spec, JOB_CWD);
    }
    struct stat status;
    if (named && (stat(spec->cwd.data, &status) != 0 || !S_ISDIR(status.st_mode)))
        report_warning("%s is not a directory; the job fails unless it is one when it starts",
                       spec->cwd.data);
}

static void take_environment(struct job_spec *spec)
{
    for (char **entry = environ; *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        if (!text_is_utf8(*entry, length))
            report_warning("the variable %.*s is left out: its name is not UTF-8", (int)length,
                           *entry);
        else if (length > 0 && (*entry)[length])
            buffer_append_word(&spec->base_env, *entry);
    }
    field_mark_given(spec, JOB_BASE_ENV);
}

/* Without `conn`, it must fit in the request. */
static void take_input(struct job_spec *spec, struct conn *conn)
{
    input_fill(&spec->input, LIMIT_STDIN_BYTES + 1);
    if (spec->input.length <= LIMIT_STDIN_BYTES)
        return;
    if (!conn)
        report_die(EX_USAGE, "stdin is over the limit of %s; let the job read a file instead",
                   size_format(LIMIT_STDIN_BYTES).text);
    upload_stdin(conn, &spec->input, &spec->upload);
    field_clear_given(spec, JOB_STDIN);
    field_mark_given(spec, JOB_UPLOAD);
}

/* A program may ask for the size before a client has attached. */
static void take_terminal_size(struct job_spec *spec)
{
    const int fd = isatty(STDIN_FILENO) ? STDIN_FILENO : STDERR_FILENO;
    if (!isatty(fd))
        return;
    const struct winsize size = terminal_size(fd, 80);
    spec->tty_rows = size.ws_row;
    spec->tty_columns = size.ws_col;
    field_mark_given(spec, JOB_TTY_ROWS);
    field_mark_given(spec, JOB_TTY_COLUMNS);
}

static void resolve_last(struct conn *conn, struct buffer *refs)
{
    AUTO_BUFFER struct buffer typed = *refs;
    *refs = (struct buffer){0};
    WORDS_FOREACH (word, &typed) {
        const int lead = (int)strspn(word, "0123456789-");
        if (selector_is_like_id(word) && word[lead])
            buffer_printf(refs, "%.*s%lld%c", lead, word, selector_last(conn), '\0');
        else
            buffer_append_word(refs, word);
    }
}

void submission_resolve_last(struct conn *conn, struct job_spec *spec)
{
    resolve_last(conn, &spec->after);
    resolve_last(conn, &spec->after_any);
}

/* What the flags leave to be looked up or read. */
static void complete_flags(struct job_spec *spec, struct conn *conn, bool uploads)
{
    submission_resolve_last(conn, spec);
    if (spec->tty)
        take_terminal_size(spec);
    if (field_given(spec, JOB_STDIN))
        take_input(spec, uploads ? conn : NULL);
}

static void take_context(struct job_spec *spec)
{
    if (!env_options.clean_env)
        take_environment(spec);
    if (!field_given(spec, JOB_UMASK)) {
        spec->umask = umask(0);
        umask((mode_t)spec->umask);
        field_mark_given(spec, JOB_UMASK);
    }
}

const struct job_spec *submission_read(const struct invocation *invocation)
{
    if (!field_given(&job, JOB_COMMAND) && invocation->operand_count == 0)
        report_die(EX_USAGE, "%s needs %sa program to run, or -c LINE", invocation->command->name,
                   invocation->command->own_operands ? "a name, and after it " : "");
    take_words(&job, invocation->operands, invocation->operand_count);
    take_directory(&job);
    struct error error;
    if (!job_spec_check(&job, &error))
        report_die_of(&error);
    submission_check_words(&job);
    take_context(&job);
    complete_flags(&job, invocation->conn, invocation->command->uploads_stdin);
    return &job;
}

struct job_changes submission_read_changes(const struct invocation *invocation, char *const *words,
                                           size_t count)
{
    struct job_changes changes = {0};
    struct buffer *names = &unset_options.names;
    struct error error;
    for (size_t i = 0; i < names->length; i++)
        if (names->data[i] == '-')
            names->data[i] = '_';
    if (!job_changes_unset(&changes, names, &error))
        report_die_of(&error);
    if (env_options.clean_env)
        field_mark_given(changes.unset, JOB_BASE_ENV);
    take_words(&job, words, count);
    if (field_given(&job, JOB_CWD))
        take_directory(&job);
    if (field_given(&job, JOB_ARGV) || field_given(&job, JOB_COMMAND)) {
        if (!job_spec_check(&job, &error))
            report_die_of(&error);
        struct job_spec here = job;
        char dot[] = ".";
        here.cwd = job.cwd.length ? job.cwd : (struct buffer){dot, .length = 1};
        submission_check_words(&here);
    }
    complete_flags(&job, invocation->conn, true);
    changes.set = job;
    return changes;
}

struct buffer submission_withdraw_flag(enum job_field field)
{
    struct buffer *value = (void *)((char *)&job + job_fields.fields[field].offset);
    const struct buffer taken = *value;
    *value = (struct buffer){0};
    field_clear_given(&job, field);
    return taken;
}

const struct job_spec *submission_read_defaults(struct conn *conn)
{
    take_directory(&job);
    take_context(&job);
    complete_flags(&job, conn, false);
    return &job;
}

static json_t *request_params(const struct job_spec *spec)
{
    json_t *params =
        json_pack("{sb ss si}", "caller_can_run", true, "client", rpc_client(), "seq", 1);
    fields_write_given(&job_fields, spec, params);
    return params;
}

static void report_discards(const json_t *result)
{
    if (json_has(result, "shut_down"))
        report_die(EX_TEMPFAIL, "rejected: the pool is shut down, so job %lld was discarded",
                   json_get_int(result, "id"));
    if (json_text_is(result, "outcome", "discarded"))
        report_warning("job %lld was discarded: the pool is full", json_get_int(result, "id"));
    ARRAY_FOREACH (id, json_object_get(result, "evicted"))
        report_warning("job %lld was discarded to make room", json_integer_value(id));
}

json_t *submission_send(struct conn *conn, const struct job_spec *spec)
{
    AUTO_CALL struct call call = rpc_new("job.submit", request_params(spec), RESEND_CHANGE);
    enum conn_event event = rpc_advance(conn, &call, 1);
    /* Hanging up withdraws a submit that waits, but not one whose answer is on its way. */
    if (event != CONN_READY)
        rpc_settle(conn, &call, 1);
    if (!call.answered)
        rpc_die_of(conn, event);
    report_discards(rpc_result(&call));
    if (spec->memory == AUTOMATIC && !spec->name.length && !spec->batch.length)
        report_hint("--memory auto learns from jobs of the same --name or --batch; with neither, "
                    "it reserves a quarter of all memory");
    if (!json_has(call.result, "existing"))
        submission_report_start(spec);
    return json_incref(call.result);
}
