#include <errno.h>
#include <unistd.h>

#include "client/io/output.h"
#include "client/io/report.h"
#include "client/io/terminal.h"
#include "client/jobs/selector.h"
#include "client/timeline/chart.h"
#include "client/view/timestamp.h"
#include "common/clock.h"
#include "common/json.h"

enum { PIPED_WIDTH = 100 };

static struct timeline_options {
    uint64_t given;
    struct buffer svg;
    int64_t last;
} options;

#define AT(member) .offset = offsetof(struct timeline_options, member)
static const struct field fields[] = {
    {"svg", FIELD_BYTES, AT(svg), .value_name = "FILE",
     .help = "Write a picture to this file; - for stdout"},
    {"last", FIELD_DURATION, AT(last), .min = 1, .help = "Show only so much of the recent past"},
};

static void save_svg(struct chart *chart, const char *path)
{
    if (strcmp(path, "-") == 0) {
        chart_write_svg(chart, stdout);
        return;
    }
    FILE *out = fopen(path, "we");
    if (out)
        chart_write_svg(chart, out);
    if (!out || ferror(out) || fclose(out) != 0)
        report_die(EX_IOERR, "cannot write %s: %s", path, strerror(errno));
}

static void print_json(const struct chart *chart)
{
    for (size_t i = 0; i < chart->started; i++) {
        const struct span *span = &chart->spans[i];
        json_auto_t *attempt = json_pack(
            "{sI sI ss so? ss so so so ss}", "id", (json_int_t)span->job, "attempt",
            (json_int_t)span->attempt, "pool", span->pool, "worker",
            span->worker ? json_integer(span->worker) : NULL, "state", span->state, "queued_at",
            json_time(span->queued_at), "started_at", json_time(span->started_at), "finished_at",
            json_time(span->result == RESULT_RUNNING ? 0 : span->finished_at), "label",
            span->label);
        output_json_element(i, attempt);
    }
    output_json_end(chart->started);
}

static int timeline_run(struct invocation *invocation)
{
    const char *svg = options.svg.data;
    if (svg && invocation->json)
        report_die(EX_USAGE, "give --svg or --json, not both");
    json_t *params = selector_read(invocation, 0);
    const int64_t since =
        options.last ? clock_wall_ms() - options.last : json_get_time(params, "since");
    if (since > 0)
        json_object_set_new(params, "since", json_time(since));
    struct chart chart;
    chart_load(&chart, invocation->conn, params, since);
    if (svg)
        save_svg(&chart, svg);
    else if (invocation->json)
        print_json(&chart);
    else if (chart.count)
        chart_print_text(&chart, terminal_size(STDOUT_FILENO, PIPED_WIDTH).ws_col);
    else
        report_note("no job has run or been queued");
    chart_free(&chart);
    return 0;
}

const struct command command_timeline = {
    .name = "timeline",
    .topic = TOPIC_WATCHING,
    ANY_OPERANDS("[SELECTOR]"),
    .summary = "Chart which worker ran what, and when",
    .details = SELECTOR_HELP,
    .examples = "poolctl timeline --pool build --last 1h\n"
                "poolctl timeline --batch nightly --svg nightly.svg\n",
    .groups = {OPTION_GROUP("Options", fields, &options), &selector_group},
    .run = timeline_run,
};
