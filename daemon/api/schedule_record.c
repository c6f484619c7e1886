#include "daemon/api/schedule_record.h"

#include "common/instant.h"
#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/record.h"
#include "daemon/engine/users.h"

static json_t *next_run(const struct schedule *core)
{
    const struct now now = delays_now_steady();
    int64_t time = schedule_wall_time(core, schedule_deadline(core), now);
    if (time > now.wall && time != SCHEDULE_NEVER)
        return json_time(time);
    time = 0;
    if (!core->running || core->rules.timing != TIMING_FIXED_DELAY)
        schedule_forecast(core, now, &time, 1);
    return json_time(time);
}

json_t *schedule_record_times(const struct schedule *core, size_t most)
{
    int64_t times[LIMIT_FORECAST];
    const size_t count = schedule_forecast(core, delays_now_steady(), times, most);
    json_t *list = json_array();
    for (size_t i = 0; i < count && times[i] <= INSTANT_MAX; i++)
        json_array_append_new(list, json_time(times[i]));
    return list;
}

void schedule_record_add_state(json_t *record, const struct hosted_schedule *schedule)
{
    const struct schedule_row *row = &schedule->row;
    const char *state = "active";
    struct error why = {0};
    json_t *next = json_null();
    if (schedule->core.mode == SCHEDULE_STOPPED) {
        state = "stopped";
        error_set(&why, ERROR_REJECTED, "job %lld ended as %s, and on_failure is stop",
                  (long long)row->stopped_job, state_name((enum job_state)row->stopped_state));
    } else if (schedule->core.mode == SCHEDULE_PAUSED) {
        state = "paused";
    } else if (!schedules_check_able(schedule, &why)) {
        state = "suspended";
    } else {
        next = next_run(&schedule->core);
    }
    put(record, "state", json_string(state));
    put(record, "reason", json_sentence(why.message));
    put(record, "next_run_at", next);
}

static void put_history(json_t *record, const struct hosted_schedule *schedule)
{
    const struct schedule_row *row = &schedule->row;
    put(record, "job", integer_or_null(row->job));
    AUTO_JOB struct job run = {0};
    store_job_load(engine->store, row->job, &run);
    put(record, "job_submitted_at", json_time(run.submitted_at));
    put(record, "last_job", integer_or_null(row->last_job));
    put(record, "last_state",
        row->last_job ? json_string(state_name((enum job_state)row->last_state)) : json_null());
    put(record, "last_finished_at", json_time(row->last_job ? row->last_finished_at : 0));
    put(record, "last_started_at", json_time(row->last_job ? row->last_started_at : 0));
    put(record, "last_success_at", json_time(row->last_success_at));
    put(record, "runs", json_integer(schedule->core.runs));
    put(record, "missed_runs", json_integer(schedule->core.missed));
    put(record, "owed_runs", json_integer(schedule->core.owed));
}

json_t *schedule_record(const struct hosted_schedule *schedule)
{
    json_t *record =
        json_pack("{ss ss so ss}", "name", schedule->row.name, "pool", schedule->row.pool, "owner",
                  json_sentence(users_name(schedule->row.uid)), "source",
                  schedule->row.from_file ? "file" : "client");
    struct schedule_spec timing = {0};
    struct job_spec job = {0};
    schedule_record_add_state(record, schedule);
    put_history(record, schedule);
    put(record, "offset", json_seconds(schedule->core.rules.offset));
    put(record, "notices", record_of_notices((struct subject){SUBJECT_SCHEDULE, schedule->row.id}));
    schedules_read_timing(schedule, &timing);
    schedules_read_job(schedule, PART_JOB, &job);
    fields_write_all(&schedule_fields, &timing, record);
    fields_write_given(&job_fields, &job, record);
    if (!timing.user.length)
        json_object_set(record, "user", json_object_get(record, "owner"));
    fields_free(&schedule_fields, &timing);
    fields_free(&job_fields, &job);
    return record;
}
