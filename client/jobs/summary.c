#include "client/jobs/summary.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/batch.h"
#include "client/jobs/ids.h"
#include "client/view/job.h"
#include "client/view/timestamp.h"
#include "common/clock.h"
#include "common/shell_line.h"

enum { NAMED_FAILURES = 10, LISTED_RANGES = 20 };
/* Memory is wasted if so many times the peak was asked for, and so many bytes more. */
enum { WASTE_FACTOR = 3, WASTE_LEAST = 32 << 20 };

static bool is_whole_batch(const json_t *selector)
{
    return json_has(selector, "batch") &&
           json_object_size(selector) == 1 + (size_t)json_has(selector, "all");
}

static void hint_wasted_memory(const json_t *batch)
{
    const int64_t asked = json_get_int(batch, "asked_memory_bytes");
    const int64_t peak = json_get_int(batch, "peak_memory_bytes");
    if (asked / WASTE_FACTOR >= peak && asked - peak >= WASTE_LEAST)
        report_hint("the jobs of batch %s asked for %s of memory, and none used over %s; with "
                    "less, or --memory auto, more can run at once",
                    json_get_text(batch, "name"), size_format(asked).text, size_format(peak).text);
}

void summary_add_batch(struct conn *conn, const json_t *selector, json_t *summary)
{
    if (!is_whole_batch(selector))
        return;
    AUTO_CALL struct call call = batch_get_call(json_get_text(selector, "batch"));
    rpc_finish(conn, &call);
    hint_wasted_memory(call.result);
    if (json_get_int(call.result, "pruned") == 0)
        return;
    json_t *states = json_object_get(summary, "states");
    for (size_t i = 0; i < JOB_FINAL_STATES; i++) {
        const char *state = job_final_states[i];
        if (json_get_int(call.result, state) > json_get_int(states, state))
            json_set_int(states, state, json_get_int(call.result, state));
    }
    json_object_del(summary, "unknown");
    json_set_int(summary, "total", job_count_ended(states));
    json_set_int(summary, "pruned", json_get_int(call.result, "pruned"));
}

/* Reports the first jobs in these states, and adds their records to `named`. Steals `states`. */
static void name_jobs(struct conn *conn, const json_t *pages, json_t *states, json_t *named)
{
    for (size_t i = 0; i < json_array_size(pages) && json_array_size(named) < NAMED_FAILURES; i++) {
        json_t *params = json_pack("{sO sO si}", "ids", json_array_get(pages, i), "state", states,
                                   "limit", NAMED_FAILURES - (int)json_array_size(named));
        AUTO_CALL struct call call = rpc_new("job.list", params, RESEND_READ);
        if (rpc_advance(conn, &call, 1) != CONN_READY)
            break;
        ARRAY_FOREACH (job, json_object_get(call.result, "jobs")) {
            job_report(job);
            json_array_append(named, job);
        }
    }
    json_decref(states);
}

/* Failed jobs come first, or the many that were skipped because of them would fill the list. */
static json_t *name_failures(struct conn *conn, const json_t *pages)
{
    json_t *named = json_array();
    name_jobs(conn, pages, json_pack("[ssss]", "failed", "timed-out", "interrupted", "lost"),
              named);
    name_jobs(conn, pages, json_pack("[sss]", "cancelled", "discarded", "skipped"), named);
    return named;
}

static void report_totals(const json_t *summary, const struct progress *progress)
{
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < JOB_FINAL_STATES; i++) {
        json_int_t count = json_get_int(json_object_get(summary, "states"), job_final_states[i]);
        if (count > 0)
            buffer_printf(&line, "%s%lld %s", line.length ? ", " : "", count, job_final_states[i]);
    }
    if (json_has(summary, "unknown"))
        buffer_printf(&line, "%s%lld with a result that is no longer known",
                      line.length ? ", " : "", json_get_int(summary, "unknown"));
    if (json_has(summary, "pruned"))
        buffer_printf(&line, " (%lld pruned)", json_get_int(summary, "pruned"));
    int64_t waited = clock_monotonic_ms() - progress->began;
    if (progress->terminal && waited >= 1000)
        buffer_printf(&line, ", after %s", elapsed_format(waited).text);
    report_note("%s", buffer_text(&line));
}

static void append_flag(struct buffer *line, const char *flag, const char *value)
{
    if (!value || !*value)
        return;
    buffer_printf(line, " %s ", flag);
    shell_line_append_quoted(line, value);
}

static void begin_command(struct buffer *line, const struct conn *conn, const char *verb)
{
    buffer_printf(line, "poolctl %s", verb);
    append_flag(line, "--socket", conn->options.socket);
    append_flag(line, "--state-dir", conn->options.state_dir);
    if (conn->options.system)
        buffer_printf(line, " --system");
}

bool summary_append_command(struct buffer *line, const struct conn *conn, const char *verb,
                            const json_t *selector, const json_t *pages)
{
    begin_command(line, conn, verb);
    if (!json_has(selector, "ids") && !json_has(selector, "state") &&
        !json_has(selector, "since") && !json_has(selector, "until")) {
        append_flag(line, "--pool", json_get_text(selector, "pool"));
        append_flag(line, "--batch", json_get_text(selector, "batch"));
        append_flag(line, "--name", json_get_text(selector, "name"));
        append_flag(line, "--match", json_get_text(selector, "match"));
        append_flag(line, "--user", json_get_text(selector, "user"));
        return true;
    }
    const json_t *ranges = json_array_get(pages, 0);
    if (json_array_size(ranges) > LISTED_RANGES)
        return false;
    ARRAY_FOREACH (range, ranges)
        buffer_printf(line, " %lld-%lld", json_int_at(range, 0), json_int_at(range, 1));
    return true;
}

static const char *retry_advice;

void summary_set_retry_advice(const char *advice)
{
    retry_advice = advice;
}

/* `jobs` are all those to retry, or NULL if there are too many. */
static void report_retry(const struct conn *conn, const json_t *selector, const json_t *pages,
                         const json_t *jobs)
{
    AUTO_BUFFER struct buffer line = {0};
    if (retry_advice) {
        report_note("to retry: %s", retry_advice);
    } else if (jobs && !is_whole_batch(selector)) {
        begin_command(&line, conn, "retry");
        ARRAY_FOREACH (job, jobs)
            buffer_printf(&line, " %lld", json_get_int(job, "id"));
        report_note("to retry: %s", line.data);
    } else if (summary_append_command(&line, conn, "retry", selector, pages)) {
        report_note("to retry: %s --state unsuccessful", line.data);
    } else {
        report_note("to list them: poolctl ls --state unsuccessful");
    }
}

static void hint_reasons(struct conn *conn, const json_t *ids)
{
    if (!ids)
        return;
    AUTO_CALL struct call call =
        rpc_new("job.list", json_pack("{so}", "ids", ids_as_ranges(ids)), RESEND_READ);
    rpc_advance(conn, &call, 1);
    ARRAY_FOREACH (job, json_object_get(call.result, "jobs"))
        job_hint_reason(job);
}

/* Without ids, a batch or a state, a wait also covers jobs that failed long before it began. */
static void report_old_failure(const json_t *selector, const json_t *named,
                               const struct progress *progress)
{
    const int64_t began = clock_wall_ms() - (clock_monotonic_ms() - progress->began);
    const json_t *job = json_array_get(named, 0);
    if (job && json_get_time(job, "finished_at") <= began && !json_has(selector, "ids") &&
        !json_has(selector, "batch") && !json_has(selector, "state"))
        report_hint(
            "job %lld had ended before this wait began, at %s; to narrow the wait, give ids, "
            "--batch or --state unfinished",
            json_get_int(job, "id"), timestamp_format(job, "finished_at").text);
}

int summary_report(struct conn *conn, const json_t *selector, const json_t *pages,
                   const json_t *summary, const struct progress *progress)
{
    json_int_t total = json_get_int(summary, "total");
    json_int_t failures = total - json_get_int(json_object_get(summary, "states"), "succeeded");
    hint_reasons(conn, json_object_get(summary, "remarked"));
    if (failures == 0) {
        if (progress->terminal && total > 1)
            report_totals(summary, progress);
        return 0;
    }
    json_auto_t *named = name_failures(conn, pages);
    json_int_t unnamed = failures - (json_int_t)json_array_size(named);
    if (unnamed > 0 && unnamed < failures)
        report_note("%lld more did not succeed", unnamed);
    if (total > 1 || unnamed > 0)
        report_totals(summary, progress);
    if (unnamed < failures && (total > 1 || progress->terminal))
        report_retry(conn, selector, pages, unnamed > 0 ? NULL : named);
    report_old_failure(selector, named, progress);
    return EXIT_UNSUCCESSFUL;
}
