#include "client/io/json.h"
#include "client/jobs/ids.h"
#include "client/top/top.h"
#include "client/view/job.h"
#include "client/view/timestamp.h"
#include "common/clock.h"

enum {
    ANSWER_MS = 3000,
    RECONNECT_MS = 300,
    RUNNING_JOBS = 500,
    QUEUED_JOBS = 50,
    LOG_LINES = 1000,
    LINE_BYTES = 1024
};

static const char *const failed_states[] = {"failed", "timed-out", "interrupted", "lost"};

static json_t *send_call(struct top *top, const char *method, json_t *params, enum resend resend,
                         struct error *refusal)
{
    struct conn *conn = top->conn;
    AUTO_CALL struct call call = rpc_new(method, params, resend);
    const int64_t limit = clock_monotonic_ms() + ANSWER_MS;
    /* In short steps, so that keys work while there is no daemon. */
    do {
        conn->deadline = clock_monotonic_ms() + RECONNECT_MS;
        top->away = rpc_advance(conn, &call, 1) != CONN_READY;
    } while (top->away && conn->fd >= 0 && conn->deadline < limit);
    if (refusal && top->away)
        error_set(refusal, ERROR_UNAVAILABLE, "the daemon did not answer");
    else if (refusal && !call.result)
        rpc_error(&call, refusal);
    return json_incref(call.result);
}

json_t *top_call(struct top *top, const char *method, json_t *params, struct error *refusal)
{
    return send_call(top, method, params, RESEND_CHANGE, refusal);
}

json_t *top_change(struct top *top, const struct change *change, json_int_t job)
{
    return send_call(top, change->method, json_pack("{s[I]}", "ids", job), change->resend,
                     &top->notice);
}

/* Keeps the old list if there is no answer. */
static bool fetch_list(struct top *top, json_t **list, const char *method, json_t *params,
                       const char *key)
{
    json_auto_t *result = top_call(top, method, params, NULL);
    if (!result)
        return false;
    json_decref(*list);
    *list = json_incref(json_object_get(result, key));
    return true;
}

static bool fetch_jobs(struct top *top, enum top_section section, json_t *params, size_t limit)
{
    struct top_list *list = &top->lists[section];
    json_set_int(params, "limit", (json_int_t)limit);
    const bool fetched = fetch_list(top, &list->jobs, "job.list", params, "jobs");
    list->is_cut = json_array_size(list->jobs) >= limit;
    return fetched;
}

static void note_rates(struct top *top)
{
    const json_int_t now = clock_monotonic_ms();
    json_t *rates = json_object();
    ARRAY_FOREACH (pool, top->pools) {
        const json_t *old = json_object_get(top->rates, json_get_text(pool, "name"));
        json_t *history = old ? json_incref(json_object_get(old, "history")) : json_array();
        const json_int_t done = json_get_int(pool, "completed") - json_get_int(old, "completed");
        const json_int_t passed = now - json_get_int(old, "at");
        if (old && passed > 0)
            json_array_append_new(history, json_integer(done > 0 ? done * 60000 / passed : 0));
        if (json_array_size(history) > TOP_HISTORY)
            json_array_remove(history, 0);
        json_object_set_new(rates, json_get_text(pool, "name"),
                            json_pack("{sI sI so}", "at", now, "completed",
                                      json_get_int(pool, "completed"), "history", history));
    }
    json_decref(top->rates);
    top->rates = rates;
}

static int64_t count_failed_attempts(const json_t *stats)
{
    int64_t count = 0;
    ARRAY_FOREACH (pool, stats)
        for (size_t i = 0; i < COUNT_OF(failed_states); i++)
            count += json_get_int(json_object_get(pool, "attempts"), failed_states[i]);
    return count;
}

/* False if one of those that are shown was retried or pruned. */
static bool failures_are_current(struct top *top, json_t *states)
{
    const json_t *failures = top->lists[TOP_FAILED].jobs;
    const size_t count = json_array_size(failures);
    if (count == 0)
        return true;
    json_auto_t *ids = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(ids, json_object_get(json_array_get(failures, i), "id"));
    json_auto_t *found = top_call(
        top, "job.select", json_pack("{so sO}", "ids", ids_as_ranges(ids), "state", states), NULL);
    return !found || json_get_int(found, "count") == (json_int_t)count;
}

/* The search may cover all of history, so it is repeated only once it would find something else. */
static void fetch_failures(struct top *top, const json_t *stats)
{
    json_auto_t *states = json_array();
    for (size_t i = 0; i < COUNT_OF(failed_states); i++)
        json_array_append_new(states, json_string(failed_states[i]));
    const int64_t count = count_failed_attempts(stats);
    if (count == top->failure_count && failures_are_current(top, states))
        return;
    if (fetch_jobs(top, TOP_FAILED, json_pack("{sO ss}", "state", states, "order", "newest"),
                   TOP_FAILURES))
        top->failure_count = count;
}

static void keep_usages(struct top *top)
{
    json_decref(top->usages);
    top->usages = json_array();
    ARRAY_FOREACH (job, top->lists[TOP_RUNNING].jobs)
        json_array_append(top->usages, json_object_get(job, "usage"));
}

/* The CPUs that it has kept busy since the last look, or at first since its start. */
static void fetch_usage(struct top *top, json_t *job)
{
    const json_int_t id = json_get_int(job, "id"), now = clock_wall_ms();
    json_t *usage = top_call(top, "job.usage", json_pack("{sI}", "id", id), NULL);
    int64_t since = json_get_time(job, "started_at"), used = json_get_ms(usage, "cpu_seconds");
    ARRAY_FOREACH (earlier, top->usages) {
        if (json_get_int(earlier, "id") == id && json_get_int(earlier, "at") > since) {
            since = json_get_int(earlier, "at");
            used -= json_get_ms(earlier, "cpu_seconds");
        }
    }
    json_set_int(usage, "at", now);
    json_set_int(usage, "percent", used > 0 && now > since ? used * 100 / (now - since) : 0);
    json_object_set_new(job, "usage", usage);
}

void top_fetch(struct top *top)
{
    json_auto_t *stats = NULL;
    if (!fetch_list(top, &stats, "pool.stats", NULL, "pools") ||
        !fetch_list(top, &top->pools, "pool.list", NULL, "pools")) {
        top->failure_count = -1;
        return;
    }
    json_decref(top->daemon);
    top->daemon = top_call(top, "daemon.info", NULL, NULL);
    fetch_list(top, &top->resources, "resource.list", NULL, "resources");
    note_rates(top);
    keep_usages(top);
    if (top->reading)
        top_fetch_log(top);
    else if (fetch_jobs(top, TOP_RUNNING, json_pack("{s[s]}", "state", "running"), RUNNING_JOBS) &&
             fetch_jobs(top, TOP_QUEUED,
                        json_pack("{s[ss] ss}", "state", "queued", "waiting", "order", "run"),
                        QUEUED_JOBS))
        fetch_failures(top, stats);
}

static void append_lines(struct buffer *lines, char stream, const json_t *output)
{
    AUTO_BUFFER struct buffer plain = {0};
    job_output_lines(&plain, output);
    WORDS_FOREACH (line, &plain) {
        buffer_printf(lines, "%c%.*s", stream, LINE_BYTES, line);
        buffer_append(lines, "", 1);
    }
}

static json_t *fetch_tail(struct top *top, json_int_t job, int lines, struct error *refusal)
{
    return top_call(top, "job.output", json_pack("{sI si}", "id", job, "tail", lines), refusal);
}

bool top_fetch_details(struct top *top)
{
    const struct top_list *running = &top->lists[TOP_RUNNING];
    bool any = false;
    for (size_t i = 0; i < running->shown && !top->away; i++) {
        json_t *job = json_array_get(running->jobs, running->first + i);
        if (!job || json_has(job, "last_line"))
            continue;
        json_auto_t *tail = fetch_tail(top, json_get_int(job, "id"), 1, NULL);
        AUTO_BUFFER struct buffer lines = {0};
        const bool stderr_last = json_text_is(tail, "last_written", "stderr");
        append_lines(&lines, 'o', json_object_get(tail, stderr_last ? "stdout" : "stderr"));
        append_lines(&lines, 'o', json_object_get(tail, stderr_last ? "stderr" : "stdout"));
        const char *last = "";
        WORDS_FOREACH (line, &lines)
            last = line[1] ? line + 1 : last;
        json_object_set_new(job, "last_line", json_bytes(last, strlen(last)));
        fetch_usage(top, job);
        any = true;
    }
    return any;
}

void top_fetch_log(struct top *top)
{
    json_auto_t *tail = NULL;
    /* One reply may not hold so many lines, and it is the last ones that matter. */
    for (int lines = LOG_LINES; lines > 0 && (!tail || json_get_bool(tail, "more")); lines /= 10) {
        json_decref(tail);
        tail = fetch_tail(top, top->reading, lines, &top->notice);
        if (!tail)
            return;
    }
    buffer_free(&top->log);
    append_lines(&top->log, 'o', json_object_get(tail, "stdout"));
    append_lines(&top->log, 'e', json_object_get(tail, "stderr"));
}
