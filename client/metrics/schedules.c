#include "client/metrics/metrics.h"

#include "client/io/json.h"
#include "client/rpc/rpc.h"
#include "client/view/job.h"
#include "client/view/timestamp.h"
#include "common/clock.h"

/* No sample. */
#define NONE (-1.0)

static double seconds_at(const json_t *schedule, const char *key)
{
    return json_has(schedule, key) ? (double)json_get_time(schedule, key) / 1000 : NONE;
}

/* 0 and not absent, so that an alert on its age also finds a schedule that has never worked. */
static double time_or_zero(const json_t *schedule, const char *key)
{
    return (double)json_get_time(schedule, key) / 1000;
}

static double number_at(const json_t *schedule, const char *key)
{
    return (double)json_get_int(schedule, key);
}

static double has_succeeded(const json_t *schedule, const char *key)
{
    return json_has(schedule, key) ? json_text_is(schedule, key, "succeeded") : NONE;
}

static double seconds_to_finish(const json_t *schedule, const char *key)
{
    const int64_t ms = json_get_time(schedule, "last_finished_at") - json_get_time(schedule, key);
    return json_has(schedule, key) ? (double)ms / 1000 : NONE;
}

static double seconds_since(const json_t *schedule, const char *key)
{
    const int64_t ms = clock_wall_ms() - json_get_time(schedule, key);
    return json_has(schedule, key) && ms > 0 ? (double)ms / 1000 : 0;
}

static const struct figure {
    struct metric metric;
    const char *type;
    double (*value)(const json_t *schedule, const char *key);
} figures[] = {
    {{"last_success_timestamp_seconds", "last_success_at", "When a run last succeeded, or 0."},
     "gauge",
     time_or_zero},
    {{"last_run_timestamp_seconds", "last_finished_at", "When its last run ended."},
     "gauge",
     seconds_at},
    {{"last_run_succeeded", "last_state", "1 if its last run succeeded, and 0 if not."},
     "gauge",
     has_succeeded},
    {{"last_run_duration_seconds", "last_started_at", "How long its last run's last attempt took."},
     "gauge",
     seconds_to_finish},
    {{"next_run_timestamp_seconds", "next_run_at", "When its next run is due."},
     "gauge",
     seconds_at},
    {{"unfinished_run_seconds", "job_submitted_at", "The age of its unfinished run, or 0."},
     "gauge",
     seconds_since},
    {{"runs_total", "runs", "Runs that it has made."}, "counter", number_at},
    {{"missed_runs_total", "missed_runs", "Its times that got no run."}, "counter", number_at},
};

/* Up to where more labels may follow. */
static void begin_sample(struct buffer *out, const char *name, const json_t *schedule)
{
    buffer_printf(out, "poold_schedule_%s{", name);
    metric_label(out, "schedule", json_get_text(schedule, "name"));
    metric_label(out, "owner", json_get_text(schedule, "owner"));
}

static void write_figure(struct buffer *out, const struct figure *figure, const json_t *schedules)
{
    metric_head(out, "schedule_", figure->metric.name, figure->type, figure->metric.help);
    ARRAY_FOREACH (schedule, schedules) {
        json_auto_t *value = json_real(figure->value(schedule, figure->metric.key));
        if (json_real_value(value) < 0)
            continue;
        begin_sample(out, figure->metric.name, schedule);
        metric_end(out, value);
    }
}

/* A sample for each choice, so that no series comes and goes. */
static void write_choice(struct buffer *out, const struct metric *metric,
                         const char *const *choices, size_t count, const json_t *schedules)
{
    metric_head(out, "schedule_", metric->name, "gauge", metric->help);
    ARRAY_FOREACH (schedule, schedules)
        for (size_t i = 0; i < count; i++) {
            begin_sample(out, metric->name, schedule);
            metric_label(out, "state", choices[i]);
            buffer_printf(out, "} %d\n", json_text_is(schedule, metric->key, choices[i]));
        }
}

void metrics_of_schedules(struct buffer *out, struct conn *conn)
{
    static const char *const states[] = {"active", "paused", "stopped", "suspended"};
    static const struct metric state = {"state", "state", "1 for the state that it is in."};
    static const struct metric result = {"last_result", "last_state",
                                         "1 for the state that its last run ended in."};
    json_auto_t *schedules = rpc_list_all(conn, "schedule.list", "schedules");
    write_choice(out, &state, states, COUNT_OF(states), schedules);
    write_choice(out, &result, job_final_states, JOB_FINAL_STATES, schedules);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        write_figure(out, &figures[i], schedules);
}
