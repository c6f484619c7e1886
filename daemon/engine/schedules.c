#include "daemon/engine/schedules.h"

#include <stdlib.h>

#include "common/log.h"
#include "daemon/config/timing.h"
#include "daemon/config/zone.h"
#include "daemon/engine/ceilings.h"
#include "daemon/engine/notices.h"
#include "daemon/engine/resources.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/users.h"

static struct hosted_schedule **all; /* in order of id */
static size_t count;
/* Those that are due, but whose owners have no room for a job. */
static TAILQ_HEAD(, hosted_schedule) line = TAILQ_HEAD_INITIALIZER(line);

static bool decode(const struct hosted_schedule *schedule, enum definition_part part,
                   struct field_target target)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error error;
    store_schedule_get_part(engine->store, schedule->row.id, part, &text);
    json_auto_t *object = json_loadb(buffer_text(&text), text.length, 0, NULL);
    const bool read = object && fields_read(object, &target, 1, &error);
    fields_default(target.table, target.record);
    return read;
}

bool schedules_read_timing(const struct hosted_schedule *schedule, struct schedule_spec *spec)
{
    return decode(schedule, PART_TIMING, (struct field_target){&schedule_fields, spec});
}

bool schedules_read_job(const struct hosted_schedule *schedule, enum definition_part last,
                        struct job_spec *spec)
{
    const struct field_target target = {&job_fields, spec};
    buffer_set_text(&spec->name, schedule->row.name);
    field_mark_given(spec, JOB_NAME);
    return decode(schedule, PART_JOB, target) &&
           (last == PART_JOB || decode(schedule, last, target));
}

void schedules_read_rules(struct hosted_schedule *schedule)
{
    struct schedule_spec spec = {0};
    struct timing_fault faults[TIMING_FAULTS_MAX];
    struct schedule_rules *rules = &schedule->core.rules;
    struct error error;
    schedules_read_timing(schedule, &spec);
    free(schedule->fault);
    schedule->fault = timing_read(&spec, schedule->row.uid, schedule->row.name, rules, faults)
                          ? xstrdup(faults->error.message)
                          : NULL;
    /* Its zone has left the database. It starts nothing, but a run may still end. */
    if (schedule->fault)
        zone_find("", &rules->zone, &error);
    fields_free(&schedule_fields, &spec);
}

size_t schedules_count(void)
{
    return count;
}

static int compare_id(const void *id, const void *element)
{
    const int64_t a = *(const int64_t *)id, b = (*(struct hosted_schedule *const *)element)->row.id;
    return (a > b) - (a < b);
}

static struct hosted_schedule **place_of(int64_t id)
{
    if (!count)
        return NULL;
    return bsearch(&id, all, count, sizeof(struct hosted_schedule *), compare_id);
}

static struct hosted_schedule *by_id(int64_t id)
{
    struct hosted_schedule **place = place_of(id);
    return place ? *place : NULL;
}

struct hosted_schedule *schedules_find(int64_t uid, const char *name)
{
    return by_id(store_schedule_by_name(engine->store, uid, name));
}

struct hosted_schedule *schedules_after(int64_t uid, const char *name)
{
    struct hosted_schedule *next;
    while ((next = by_id(store_schedule_after(engine->store, uid, name))) && next->row.removed) {
        uid = next->row.uid;
        name = next->row.name;
    }
    return next;
}

static void leave_line(struct hosted_schedule *schedule)
{
    if (schedule->in_line)
        TAILQ_REMOVE(&line, schedule, link);
    schedule->in_line = false;
}

static void set_deadline(struct hosted_schedule *schedule, int64_t due)
{
    leave_line(schedule);
    delays_remove(schedule->deadline, DELAY_SCHEDULE_IDS + schedule->row.id);
    schedule->deadline = (struct deadline){schedule_clock(&schedule->core), due};
    delays_add(schedule->deadline, DELAY_SCHEDULE_IDS + schedule->row.id);
}

static void tell_missed(const struct hosted_schedule *schedule, int64_t missed)
{
    const struct hosted_pool *pool = pools_find(schedule->row.pool);
    struct job_spec job = {0};
    struct schedule_spec timing = {0};
    if (schedules_read_job(schedule, PART_PRIVATE, &job) &&
        schedules_read_timing(schedule, &timing)) {
        const struct job run = {.uid = schedule->row.uid, .spec = job, .run_as = timing.user};
        struct notice_spec wishes = notice_spec_of_job(&job);
        if (pool)
            wishes = notice_spec_inherit(&wishes, &pool->settings, true);
        notices_tell_missed(&wishes, schedule->row.id, &run, missed, schedule->core.missed);
    }
    fields_free(&schedule_fields, &timing);
    fields_free(&job_fields, &job);
}

void schedules_save(struct hosted_schedule *schedule)
{
    const struct schedule *core = &schedule->core;
    struct schedule_row *row = &schedule->row;
    if (core->missed > row->missed && !row->removed)
        tell_missed(schedule, core->missed - row->missed);
    row->mode = core->mode;
    row->owed = core->owed;
    row->runs = core->runs;
    row->missed = core->missed;
    row->dealt_at = core->dealt_at;
    row->due_at = schedule_wall_time(core, core->due, delays_now_steady());
    row->due_boot = core->due;
    row->boot = schedule_clock(core) == DELAY_BOOT ? engine->boot : 0;
    store_schedule_save(engine->store, row);
    set_deadline(schedule, schedule_deadline(core));
    if (!row->removed)
        observers_notify_schedule(schedule, "changed");
}

static void release(struct hosted_schedule *schedule)
{
    leave_line(schedule);
    watch_remove(&schedule->watch);
    free(schedule->row.name);
    free(schedule->row.pool);
    free(schedule->fault);
    free(schedule);
}

void schedules_remove(struct hosted_schedule *schedule)
{
    if (!schedule->row.removed)
        observers_notify_schedule(schedule, "removed");
    schedule->row.removed = true;
    if (schedule->row.job) {
        schedules_save(schedule);
        return;
    }
    struct hosted_schedule **place = place_of(schedule->row.id);
    const size_t later = --count - (size_t)(place - all);
    memmove(place, place + 1, later * sizeof(struct hosted_schedule *));
    set_deadline(schedule, SCHEDULE_NEVER);
    store_schedule_delete(engine->store, schedule->row.id);
    release(schedule);
}

/* A run that ended while no daemon was there has only a wall time to say when. */
static struct now end_of(const struct hosted_schedule *schedule, const struct job *job)
{
    const struct now now = delays_origin(schedule->core.rules.period);
    const int64_t end = job->latest.finished_at;
    const int64_t age = end < engine->started_at && end < now.wall ? now.wall - end : 0;
    return (struct now){now.wall - age, now.boot - age};
}

static void on_run_changed(struct watch *watch, const struct job *job, UNUSED enum job_state from)
{
    struct hosted_schedule *schedule = CONTAINER_OF(watch, struct hosted_schedule, watch);
    struct schedule_row *row = &schedule->row;
    if (!state_is_final(job_state(job)))
        return;
    watch_remove(watch);
    row->job = 0;
    if (row->removed) {
        schedules_remove(schedule);
        return;
    }
    schedule->failed_before = row->last_job && row->last_state != STATE_SUCCEEDED;
    row->last_job = job->id;
    row->last_started_at = job->latest.started_at;
    if (job_state(job) == STATE_SUCCEEDED)
        row->last_success_at = job->latest.finished_at;
    row->last_state = job_state(job);
    row->last_finished_at = job->latest.finished_at;
    schedule_ended(&schedule->core, state_is_retried(job_state(job)), end_of(schedule, job));
    if (schedule->core.mode == SCHEDULE_STOPPED && row->mode != SCHEDULE_STOPPED) {
        row->stopped_job = job->id;
        row->stopped_state = job_state(job);
        log_warning("schedule %s has stopped: job %lld ended as %s", row->name, (long long)job->id,
                    state_name(job_state(job)));
    }
    schedules_save(schedule);
}

static void watch_run(struct hosted_schedule *schedule, int64_t job)
{
    schedule->row.job = job;
    schedule->watch = (struct watch){.job = job, .changed = on_run_changed};
    watch_add(&schedule->watch);
}

static struct hosted_schedule *host(const struct schedule_row *row)
{
    struct hosted_schedule *schedule = xcalloc(1, sizeof(*schedule));
    schedule->row = *row;
    all = xreallocarray(all, count + 1, sizeof(struct hosted_schedule *));
    all[count++] = schedule;
    return schedule;
}

struct hosted_schedule *schedules_create(int64_t uid, const char *name)
{
    const int64_t id = count ? all[count - 1]->row.id + 1 : 1;
    return host(&(struct schedule_row){.id = id, .uid = uid, .name = xstrdup(name)});
}

static void load(UNUSED void *context, const struct schedule_row *row)
{
    struct hosted_schedule *schedule = host(row);
    struct schedule *core = &schedule->core;
    *core = (struct schedule){.mode = (enum schedule_mode)row->mode,
                              .running = row->job != 0,
                              .due = row->due_boot,
                              .dealt_at = row->dealt_at,
                              .owed = row->owed,
                              .runs = row->runs,
                              .missed = row->missed};
    schedules_read_rules(schedule);
    if (row->boot != engine->boot)
        schedule_rebase(core, row->due_at, delays_origin(core->rules.period));
    if (row->job)
        watch_run(schedule, row->job);
}

void schedules_load(void)
{
    store_schedules_load(engine->store, load, NULL);
}

void schedules_unload(void)
{
    for (size_t i = 0; i < count; i++)
        release(all[i]);
    free(all);
    all = NULL;
    count = 0;
}

static void review(void)
{
    const struct now now = delays_now();
    for (size_t i = 0; !engine->failure && i < count; i++) {
        struct hosted_schedule *schedule = all[i];
        struct schedule *core = &schedule->core;
        if (schedule->fault)
            schedules_read_rules(schedule);
        if (!schedule->fault)
            schedule_recheck(core, now);
        /* The stored wall time is what a reboot goes by. */
        const int64_t due_at = schedule_wall_time(core, core->due, now);
        if (llabs(due_at - schedule->row.due_at) > 1000)
            schedules_save(schedule);
        else
            set_deadline(schedule, schedule_deadline(core));
    }
}

void schedules_review_if_due(void)
{
    static int64_t seen;
    const int64_t changes = delays_clock_changes() + users_changes() + pools_openings();
    if (changes != seen)
        review();
    seen = changes;
}

void schedules_note_boot(void)
{
    for (size_t i = 0; !engine->failure && i < count; i++) {
        if (all[i]->core.rules.timing != TIMING_REBOOT || all[i]->row.removed)
            continue;
        schedule_note_boot(&all[i]->core, delays_now());
        schedules_save(all[i]);
    }
}

void schedules_end_reload(void)
{
    for (size_t i = count; i-- > 0;) {
        if (all[i]->in_config)
            all[i]->in_config = false;
        else if (all[i]->row.from_file && !all[i]->row.removed)
            schedules_remove(all[i]);
    }
    review();
}

static bool check_needs(const struct hosted_schedule *schedule, const struct hosted_pool *pool,
                        struct error *error)
{
    struct job_spec spec = {0};
    const bool fit = !schedules_read_job(schedule, PART_JOB, &spec) ||
                     (ceilings_check(schedule->row.uid, pool, &spec, error) &&
                      resources_check(&spec, &pool->settings, error));
    fields_free(&job_fields, &spec);
    return fit;
}

bool schedules_check_able(const struct hosted_schedule *schedule, struct error *error)
{
    const char *name = schedule->row.pool;
    const struct hosted_pool *pool = pools_find(name);
    if (schedule->fault)
        return error_set(error, ERROR_REJECTED, "%s", schedule->fault);
    if (!pool || !pool->defined)
        return error_set(error, ERROR_REJECTED, "pool %s has left the config", name);
    if (pool->core.shutdown)
        return error_set(error, ERROR_REJECTED, "pool %s is shut down", name);
    if (engine->paused)
        return error_set(error, ERROR_REJECTED, SENTENCE_DAEMON_PAUSED);
    if (engine->phase != PHASE_RUNNING)
        return error_set(error, ERROR_UNAVAILABLE, "the daemon is stopping");
    return users_check_allowed(schedule->row.uid, pool, error) && engine_writable(error) &&
           check_needs(schedule, pool, error) &&
           (schedule->row.job || (users_check_room(schedule->row.uid, error) &&
                                  ceilings_check_room(schedule->row.uid, pool, error)));
}

static int64_t submit_run(const struct hosted_schedule *schedule, struct job_spec *spec,
                          struct schedule_spec *own, struct error *error)
{
    if (!schedules_read_job(schedule, PART_PRIVATE, spec) || !schedules_read_timing(schedule, own))
        return error_set(error, ERROR_UNAVAILABLE, "its definition cannot be read");
    /* The pool's queue may have been changed since. */
    if (pools_find(schedule->row.pool)->settings.queue != QUEUE_PRIORITY) {
        field_clear_given(spec, JOB_PRIORITY);
        spec->priority = 0;
    }
    const struct submission submission = {
        .spec = spec, .uid = schedule->row.uid, .run_as = own->user, .scheduled = true};
    return submit_scheduled(&submission, error);
}

/* Only a failing or damaged store keeps it from making the job. */
static bool start_run(struct hosted_schedule *schedule, struct error *error)
{
    struct job_spec spec = {0};
    struct schedule_spec own = {0};
    const int64_t job = submit_run(schedule, &spec, &own, error);
    fields_free(&schedule_fields, &own);
    fields_free(&job_fields, &spec);
    if (job) {
        watch_run(schedule, job);
    } else {
        log_error("schedule %s did not run: %s", schedule->row.name, error->message);
        schedule_ended(&schedule->core, false, delays_now());
    }
    return job != 0;
}

bool schedules_run_now(struct hosted_schedule *schedule, struct error *error)
{
    if (schedule->row.job)
        return error_set(error, ERROR_REJECTED,
                         "schedule %s never overlaps itself, and its job %lld has not ended",
                         schedule->row.name, (long long)schedule->row.job);
    if (!schedules_check_able(schedule, error))
        return false;
    schedule_force(&schedule->core);
    const bool started = start_run(schedule, error);
    schedules_save(schedule);
    return started;
}

static bool has_room(const struct hosted_schedule *schedule)
{
    const struct hosted_pool *pool = pools_find(schedule->row.pool);
    return users_have_room(schedule->row.uid) &&
           (!pool || ceilings_have_room(schedule->row.uid, pool));
}

void schedules_fire(int64_t id)
{
    struct hosted_schedule *schedule = by_id(id);
    struct error error;
    if (!schedule)
        return;
    if (!has_room(schedule)) {
        schedule->in_line = true;
        TAILQ_INSERT_TAIL(&line, schedule, link);
        return;
    }
    /* If it is unable, it stays out of the queue until the next review. */
    if (!schedules_check_able(schedule, &error))
        return;
    if (schedule_step(&schedule->core, delays_now()))
        start_run(schedule, &error);
    schedules_save(schedule);
}

/* They go before all else and in their order, or one that is always due would starve the rest. */
void schedules_admit(void)
{
    int64_t place = INT64_MIN;
    for (struct hosted_schedule *schedule = TAILQ_FIRST(&line), *next; schedule; schedule = next) {
        next = TAILQ_NEXT(schedule, link);
        if (has_room(schedule))
            set_deadline(schedule, place++);
    }
}
