#include <errno.h>
#include <poll.h>

#include "client/cli/command.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/rpc/autostart.h"
#include "client/rpc/rpc.h"
#include "client/view/details.h"
#include "client/view/timestamp.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/process.h"

enum { LABEL = 8, RESTART_POLL_MS = 10 };

/* Any other failure to connect is left for the first call to report. */
static bool is_absent(struct conn *conn)
{
    return conn_is_absent(conn_connect(conn));
}

static void quote_lines(const json_t *lines)
{
    ARRAY_FOREACH (line, lines)
        report_quote(json_is_string(line) ? json_string_value(line) : "");
}

/* rpc_call() for the methods that read the config file. */
static json_t *call_with_config(struct conn *conn, const char *method, enum resend resend)
{
    AUTO_CALL struct call call = rpc_new(method, NULL, resend);
    rpc_finish(conn, &call);
    const json_t *errors = json_object_get(json_object_get(call.refusal, "data"), "errors");
    if (!errors)
        return json_incref(rpc_result(&call));
    quote_lines(errors);
    report_die(EX_CONFIG, "the config has errors, so nothing was changed");
}

static int daemon_status_run(struct invocation *invocation)
{
    invocation->conn->never_autostart = true;
    json_auto_t *info = rpc_read(invocation->conn, "daemon.info", NULL);
    if (invocation->json) {
        output_json(info);
        return 0;
    }
    const bool healthy = json_text_is(info, "state", "running") && !json_has(info, "reason") &&
                         !json_has(info, "missing");
    details_row(LABEL, "state", healthy ? COLOUR_GREEN : COLOUR_YELLOW, "%s%s",
                json_get_text(info, "state"),
                json_get_bool(info, "disk_low") ? " (disk nearly full)" : "");
    if (json_text_is(info, "state", "paused"))
        details_row(LABEL, "reason", NULL, "it starts nothing until `poolctl daemon resume`");
    details_bytes(LABEL, "reason", json_object_get(info, "reason"));
    details_bytes(LABEL, "missing", json_object_get(info, "missing"));
    if (json_get_int(info, "notices_owed"))
        details_row(LABEL, "notices", json_get_int(info, "notices_failing") ? COLOUR_RED : NULL,
                    "%lld yet to be sent, of which %lld have failed so far",
                    json_get_int(info, "notices_owed"), json_get_int(info, "notices_failing"));
    details_row(LABEL, "pid", NULL, "%lld", json_get_int(info, "pid"));
    details_row(LABEL, "version", NULL, "%s (protocol %lld)", json_get_text(info, "version"),
                json_get_int(info, "protocol"));
    details_row(LABEL, "since", NULL, "%s", timestamp_format(info, "started_at").text);
    details_row(LABEL, "jobs", NULL, "%lld running, %lld queued, %lld waiting, %lld finished",
                json_get_int(info, "running"), json_get_int(info, "queued"),
                json_get_int(info, "waiting"), json_get_int(info, "finished"));
    details_row(LABEL, "pools", NULL, "%lld", json_get_int(info, "pools"));
    details_bytes(LABEL, "sync", json_object_get(info, "sync"));
    details_row(LABEL, "limits", NULL, "%s%s%s", json_get_text(info, "enforcement"),
                json_has(info, "enforcement_reason") ? ", since " : "",
                json_get_text(info, "enforcement_reason"));
    details_bytes(LABEL, "config", json_object_get(info, "config"));
    details_bytes(LABEL, "folder", json_object_get(info, "state_dir"));
    details_bytes(LABEL, "socket", json_object_get(info, "socket"));
    return 0;
}

static struct start_options {
    uint64_t given;
    struct buffer config;
} start_options;

static const struct field start_fields[] = {
    {"config", FIELD_BYTES, .offset = offsetof(struct start_options, config), .value_name = "FILE",
     .help = "The config file, if not the usual one"},
};

static int daemon_start_run(struct invocation *invocation)
{
    struct conn *conn = invocation->conn;
    conn->options.config = start_options.config.data;
    conn->never_autostart = true;
    bool absent = is_absent(conn);
    if (absent)
        autostart_daemon(conn);
    json_auto_t *info = rpc_read(conn, "daemon.info", NULL);
    if (!absent)
        report_note("the daemon is already running (pid %lld)%s", json_get_int(info, "pid"),
                    start_options.given ? ", so --config has no effect" : "");
    if (invocation->json)
        output_json(info);
    return 0;
}

static struct stop_options {
    uint64_t given;
    int64_t drain, keep_jobs;
} stop_options;

static const struct field stop_fields[] = {
    {"drain", FIELD_BOOL, .offset = offsetof(struct stop_options, drain),
     .help = "First run what is queued"},
    {"keep_jobs", FIELD_BOOL, .offset = offsetof(struct stop_options, keep_jobs),
     .help = "Exit at once, and leave running jobs to the next daemon"},
};

/* From another pid namespace there is no process to watch, only the connection. */
static void await_exit(struct conn *conn, int process)
{
    for (json_t *message = NULL; conn_receive(conn, &message) == CONN_READY;)
        json_decref(message);
    struct pollfd exited = {.fd = process, .events = POLLIN};
    while (process >= 0 && poll(&exited, 1, -1) < 0 && errno == EINTR)
        continue;
}

static void name_paused_jobs(struct conn *conn)
{
    json_auto_t *params = json_pack("{s[s]}", "state", "running");
    for (json_t *page = NULL; rpc_next_page(conn, "job.list", params, &page);)
        ARRAY_FOREACH (job, json_object_get(page, "jobs"))
            if (json_get_bool(job, "paused"))
                report_note("job %lld is paused, and the drain waits until it is resumed or "
                            "cancelled",
                            json_get_int(job, "id"));
}

static int daemon_stop_run(struct invocation *invocation)
{
    struct conn *conn = invocation->conn;
    conn->never_autostart = true;
    /* Opened while the daemon is known to live, so that the pid cannot be another's. */
    json_auto_t *info = rpc_read(conn, "daemon.info", NULL);
    const bool activated = json_get_bool(info, "socket_activated");
    pid_t pid = (pid_t)json_get_int(info, "pid");
    if (activated && pid != conn_peer(conn)) {
        /* This connection is older than the daemon, so its peer is not the daemon. */
        conn_close(conn);
        conn_connect(conn);
    }
    AUTO_CLOSE int process = pid == conn_peer(conn) ? process_open(pid) : -1;
    if (stop_options.drain)
        name_paused_jobs(conn);
    json_auto_t *result = rpc_call(conn, "daemon.stop",
                                   json_pack("{sb sb}", "drain", stop_options.drain != 0,
                                             "keep_jobs", stop_options.keep_jobs != 0),
                                   RESEND_NEVER);
    await_exit(conn, process);
    if (invocation->json)
        output_json(result);
    else
        report_note("stopped the daemon (pid %d)", pid);
    if (activated)
        report_note(
            "systemd will start it again for the next client, unless you stop poold.socket");
    return 0;
}

static void restart_and_wait(struct conn *conn)
{
    json_auto_t *leaving = call_with_config(conn, "daemon.restart", RESEND_NEVER);
    for (;;) {
        json_auto_t *info = rpc_read(conn, "daemon.info", NULL);
        if (!json_text_is(info, "instance", json_get_text(leaving, "instance")))
            return;
        conn_sleep(conn, clock_monotonic_ms() + RESTART_POLL_MS);
    }
}

static int daemon_restart_run(struct invocation *invocation)
{
    struct conn *conn = invocation->conn;
    conn->never_autostart = true;
    const bool absent = is_absent(conn);
    if (absent)
        autostart_daemon(conn);
    else
        restart_and_wait(conn);
    json_auto_t *info = invocation->json ? rpc_read(conn, "daemon.info", NULL) : NULL;
    if (info)
        output_json(info);
    else if (!absent)
        report_note("restarted the daemon");
    return 0;
}

static int daemon_reload_run(struct invocation *invocation)
{
    json_auto_t *result = call_with_config(invocation->conn, "daemon.reload", RESEND_CHANGE);
    quote_lines(json_object_get(result, "warnings"));
    if (invocation->json)
        output_json(result);
    else
        report_note("reloaded the config");
    return 0;
}

static int daemon_backup_run(struct invocation *invocation)
{
    AUTO_FREE char *folder = xstrdup(invocation->operands[0]);
    struct error error;
    if (!paths_make_absolute(&folder, "backup", &error))
        report_die_of(&error);
    invocation->conn->never_autostart = true;
    json_auto_t *result =
        rpc_call(invocation->conn, "daemon.backup",
                 json_pack("{so}", "dir", json_bytes(folder, strlen(folder))), RESEND_NEVER);
    const json_int_t jobs = json_get_int(result, "jobs");
    if (invocation->json)
        output_json(result);
    else
        report_note("copied %lld job%s, %s in all, to %s", jobs, report_plural(jobs),
                    size_format(json_get_int(result, "bytes")).text, folder);
    return 0;
}

static int daemon_resume_run(struct invocation *invocation)
{
    json_auto_t *result = rpc_call(invocation->conn, "daemon.resume", NULL, RESEND_CHANGE);
    if (invocation->json)
        output_json(result);
    else
        report_note(json_get_bool(result, "was_paused") ? "resumed the daemon"
                                                        : "the daemon is not paused");
    return 0;
}

const struct command command_daemon_status = {
    .name = "daemon status",
    .topic = TOPIC_DAEMON,
    .summary = "Show the daemon's state; exit 69 if none runs",
    .examples = "poolctl daemon status\n",
    .run = daemon_status_run,
};

const struct command command_daemon_start = {
    .name = "daemon start",
    .topic = TOPIC_DAEMON,
    .summary = "Start a daemon in the background, unless one runs",
    .details = "It logs to poold.log in its state folder.\n",
    .examples = "poolctl daemon start\n"
                "poolctl daemon start --config pools.yaml --state-dir /var/tmp/pools\n",
    .groups = {OPTION_GROUP("Options", start_fields, &start_options)},
    .run = daemon_start_run,
};

const struct command command_daemon_stop = {
    .name = "daemon stop",
    .topic = TOPIC_DAEMON,
    .summary = "Stop the daemon, and wait until it has exited",
    .details = "Queued jobs stay stored. Running ones are killed after stop_grace.\n",
    .examples = "poolctl daemon stop --drain\n",
    .groups = {OPTION_GROUP("Options", stop_fields, &stop_options)},
    .run = daemon_stop_run,
};

const struct command command_daemon_restart = {
    .name = "daemon restart",
    .topic = TOPIC_DAEMON,
    .summary = "Restart the daemon; running jobs go on",
    .details = "It executes its program anew, so this completes an upgrade.\n",
    .examples = "poolctl daemon restart\n",
    .run = daemon_restart_run,
};

const struct command command_daemon_reload = {
    .name = "daemon reload",
    .topic = TOPIC_DAEMON,
    .summary = "Read the config file again",
    .details = "A file with errors changes nothing, and the exit code is 78.\n",
    .examples = "poolctl daemon reload\n",
    .run = daemon_reload_run,
};

const struct command command_daemon_backup = {
    .name = "daemon backup",
    .topic = TOPIC_DAEMON,
    ONE_OPERAND("DIR"),
    .summary = "Copy jobs, schedules and output to a folder, while jobs run",
    .details = "'poold --paused --state-dir DIR' opens the copy, and starts nothing.\n",
    .examples = "poolctl daemon backup /var/backups/poold-$(date +%F)\n",
    .run = daemon_backup_run,
};

const struct command command_daemon_resume = {
    .name = "daemon resume",
    .topic = TOPIC_DAEMON,
    .summary = "Let a daemon that was started with --paused run jobs",
    .examples = "poolctl daemon resume\n",
    .run = daemon_resume_run,
};
