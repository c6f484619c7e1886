#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/command.h"
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/metrics/metrics.h"
#include "client/rpc/rpc.h"

static struct metrics_options {
    uint64_t given;
    struct buffer output;
} options;

static const struct field metrics_fields[] = {
    {"output", FIELD_BYTES, offsetof(struct metrics_options, output), .value_name = "FILE",
     .flag = 'o', .help = "Replace this file with them, in one step"},
};

/* Gives each pool its own entry of `stats`, under the key "stats". */
static void attach_stats(const json_t *pools, const json_t *stats)
{
    json_auto_t *by_name = json_object();
    ARRAY_FOREACH (pool, stats)
        json_object_set(by_name, json_get_text(pool, "name"), pool);
    ARRAY_FOREACH (pool, pools)
        json_object_set(pool, "stats", json_object_get(by_name, json_get_text(pool, "name")));
}

/* The draft's name has another ending, so that a collector does not read it. */
static void replace_file(const char *named, const struct buffer *text)
{
    AUTO_FREE char *real = realpath(named, NULL);
    const char *path = real ? real : named;
    const mode_t mask = umask(0);
    struct stat old = {.st_mode = S_IFREG | (0666 & ~mask)};
    stat(path, &old);
    if (!S_ISREG(old.st_mode))
        report_die(EX_USAGE, "--output: %s is not a regular file", named);
    AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkstemp(draft);
    if (fd >= 0 && fchmod(fd, old.st_mode & 0777) == 0 &&
        (errno = -output_write(fd, text->data, text->length)) == 0 && rename(draft, path) == 0)
        return;
    const int cause = errno;
    if (fd >= 0)
        unlink(draft);
    report_die(EX_IOERR, "cannot write %s: %s", named, strerror(cause));
}

static int metrics_run(struct invocation *invocation)
{
    if (options.given && options.output.length == 0)
        report_die(EX_USAGE, "--output: cannot be empty");
    json_auto_t *list = rpc_read(invocation->conn, "pool.list", NULL);
    json_auto_t *measured = rpc_read(invocation->conn, "pool.stats", NULL);
    const json_t *pools = json_object_get(list, "pools"),
                 *stats = json_object_get(measured, "pools");
    const bool to_file = options.given && strcmp(options.output.data, "-") != 0;
    if (invocation->json)
        attach_stats(pools, stats);
    if (invocation->json && !to_file) {
        output_json(pools);
        return 0;
    }
    AUTO_BUFFER struct buffer text = {0};
    if (invocation->json) {
        output_append_json(&text, pools);
        buffer_append(&text, "\n", 1);
    } else {
        metrics_of_daemon(&text, invocation->conn);
        metrics_of_pools(&text, pools, stats);
        metrics_of_schedules(&text, invocation->conn);
    }
    if (to_file)
        replace_file(options.output.data, &text);
    else
        fputs(text.data, stdout);
    return 0;
}

const struct command command_metrics = {
    .name = "metrics",
    .topic = TOPIC_WATCHING,
    .summary = "Print metrics for Prometheus",
    .examples = "poolctl metrics\n"
                "poolctl metrics --output /var/lib/prometheus/node-exporter/poold.prom\n",
    .groups = {OPTION_GROUP("Options", metrics_fields, &options)},
    .run = metrics_run,
};
