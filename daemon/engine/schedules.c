#include "daemon/engine/schedules.h"

#include <stdlib.h>

#include "common/log.h"
#include "daemon/engine/definitions.h"
#include "daemon/engine/submit.h"
#include "daemon/engine/users.h"

static int compare_id(const void *id, const void *element)
{
    const int64_t a = *(const int64_t *)id, b = (*(struct hosted_schedule *const *)element)->row.id;
    return (a > b) - (a < b);
}

static struct hosted_schedule **place_of(const struct engine *engine, int64_t id)
{
    if (!engine->schedules.count)
        return NULL;
    return bsearch(&id, engine->schedules.all, engine->schedules.count,
                   sizeof(struct hosted_schedule *), compare_id);
}

static struct hosted_schedule *by_id(const struct engine *engine, int64_t id)
{
    struct hosted_schedule **place = place_of(engine, id);
    return place ? *place : NULL;
}

struct hosted_schedule *schedules_find(const struct engine *engine, int64_t uid, const char *name)
{
    return by_id(engine, store_schedule_by_name(engine->store, uid, name));
}

struct hosted_schedule *schedules_after(const struct engine *engine, int64_t uid, const char *name)
{
    struct hosted_schedule *next;
    while ((next = by_id(engine, store_schedule_after(engine->store, uid, name))) &&
           next->row.removed) {
        uid = next->row.uid;
        name = next->row.name;
    }
    return next;
}

static void leave_line(struct hosted_schedule *schedule)
{
    if (schedule->in_line)
        TAILQ_REMOVE(&schedule->engine->schedules.line, schedule, link);
    schedule->in_line = false;
}

static void file_under(struct hosted_schedule *schedule, int64_t due)
{
    leave_line(schedule);
    struct delay_timer *timers = schedule->engine->delays.timers;
    const int64_t id = DELAY_SCHEDULE_IDS + schedule->row.id;
    delay_queue_remove(&timers[schedule->filed.clock].queue, schedule->filed.due, id);
    schedule->filed.clock = schedule_clock(&schedule->core);
    schedule->filed.due = due;
    delay_queue_add(&timers[schedule->filed.clock].queue, due, id);
}

void schedules_save(struct hosted_schedule *schedule)
{
    const struct schedule *core = &schedule->core;
    struct schedule_row *row = &schedule->row;
    row->mode = core->mode;
    row->owed = core->owed;
    row->runs = core->runs;
    row->missed = core->missed;
    row->dealt_at = core->dealt_at;
    row->due_at = schedule_wall_time(core, core->due, delays_now_steady());
    row->due_boot = core->due;
    row->boot = schedule_clock(core) == DELAY_BOOT ? schedule->engine->boot : 0;
    store_schedule_save(schedule->engine->store, row);
    file_under(schedule, schedule_deadline(core));
    if (!row->removed)
        watches_notify_schedule(&schedule->engine->watches, schedule, "changed");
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
    struct engine *engine = schedule->engine;
    if (!schedule->row.removed)
        watches_notify_schedule(&engine->watches, schedule, "removed");
    schedule->row.removed = true;
    if (schedule->row.job) {
        schedules_save(schedule);
        return;
    }
    struct hosted_schedule **place = place_of(engine, schedule->row.id);
    const size_t later = --engine->schedules.count - (size_t)(place - engine->schedules.all);
    memmove(place, place + 1, later * sizeof(struct hosted_schedule *));
    file_under(schedule, SCHEDULE_NEVER);
    store_schedule_delete(engine->store, schedule->row.id);
    release(schedule);
}

/* A run that ended while no daemon was there has only a wall time to say when. */
static struct now end_of(const struct hosted_schedule *schedule, const struct job *job)
{
    const struct engine *engine = schedule->engine;
    const struct now now = delays_origin(schedule->core.rules.period);
    const int64_t end = job->latest.finished_at;
    const int64_t age = end < engine->started_at && end < now.wall ? now.wall - end : 0;
    return (struct now){now.wall - age, now.boot - age};
}

static void on_run_changed(struct watch *watch, const struct job *job, enum job_state from)
{
    (void)from;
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
    row->last_job = job->id;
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
    watch_add(&schedule->engine->watches, &schedule->watch);
}

static struct hosted_schedule *host(struct engine *engine, const struct schedule_row *row)
{
    struct hosted_schedule *schedule = xcalloc(1, sizeof(*schedule));
    schedule->engine = engine;
    schedule->row = *row;
    engine->schedules.all = xreallocarray(engine->schedules.all, engine->schedules.count + 1,
                                          sizeof(struct hosted_schedule *));
    engine->schedules.all[engine->schedules.count++] = schedule;
    return schedule;
}

struct hosted_schedule *schedules_create(struct engine *engine, int64_t uid, const char *name)
{
    const size_t count = engine->schedules.count;
    const int64_t id = count ? engine->schedules.all[count - 1]->row.id + 1 : 1;
    return host(engine, &(struct schedule_row){.id = id, .uid = uid, .name = xstrdup(name)});
}

static void load(void *context, const struct schedule_row *row)
{
    struct engine *engine = context;
    struct hosted_schedule *schedule = host(engine, row);
    struct schedule *core = &schedule->core;
    *core = (struct schedule){.mode = (enum schedule_mode)row->mode,
                              .running = row->job != 0,
                              .due = row->due_boot,
                              .dealt_at = row->dealt_at,
                              .owed = row->owed,
                              .runs = row->runs,
                              .missed = row->missed};
    definition_load_rules(schedule);
    if (row->boot != engine->boot)
        schedule_rebase(core, row->due_at, delays_origin(core->rules.period));
    if (row->job)
        watch_run(schedule, row->job);
}

void schedules_load(struct engine *engine)
{
    TAILQ_INIT(&engine->schedules.line);
    store_schedules_load(engine->store, load, engine);
}

void schedules_unload(struct engine *engine)
{
    for (size_t i = 0; i < engine->schedules.count; i++)
        release(engine->schedules.all[i]);
    free(engine->schedules.all);
    engine->schedules.all = NULL;
    engine->schedules.count = 0;
}

void schedules_review(struct engine *engine)
{
    const struct now now = delays_now();
    for (size_t i = 0; !engine->failing.now && i < engine->schedules.count; i++) {
        struct hosted_schedule *schedule = engine->schedules.all[i];
        struct schedule *core = &schedule->core;
        if (schedule->fault)
            definition_load_rules(schedule);
        if (!schedule->fault)
            schedule_recheck(core, now);
        /* The stored wall time is what a reboot goes by. */
        const int64_t due_at = schedule_wall_time(core, core->due, now);
        if (llabs(due_at - schedule->row.due_at) > 1000)
            schedules_save(schedule);
        else
            file_under(schedule, schedule_deadline(core));
    }
}

bool schedules_check_able(const struct hosted_schedule *schedule, struct error *error)
{
    const char *name = schedule->row.pool;
    const struct hosted_pool *pool = pools_find(schedule->engine, name);
    if (schedule->fault)
        return error_set(error, ERROR_REJECTED, "%s", schedule->fault);
    if (!pool || !pool->defined)
        return error_set(error, ERROR_REJECTED, "pool %s has left the config", name);
    if (pool->core.door != DOOR_OPEN)
        return error_set(error, ERROR_REJECTED, "pool %s is shut down", name);
    if (schedule->engine->phase != PHASE_RUNNING)
        return error_set(error, ERROR_UNAVAILABLE, "the daemon is stopping");
    return users_check_allowed(schedule->engine, schedule->row.uid, pool, error) &&
           engine_writable(schedule->engine, error) &&
           (schedule->row.job || users_check_room(schedule->engine, schedule->row.uid, error));
}

static int64_t submit_run(const struct hosted_schedule *schedule, struct job_spec *spec,
                          struct schedule_spec *own, struct error *error)
{
    if (!definition_load_job(schedule, PART_PRIVATE, spec) ||
        !definition_load_timing(schedule, own))
        return error_set(error, ERROR_UNAVAILABLE, "its definition cannot be read");
    /* The pool's queue may have been changed since. */
    if (pools_find(schedule->engine, schedule->row.pool)->settings.queue != QUEUE_PRIORITY) {
        field_clear_given(spec, JOB_PRIORITY);
        spec->priority = 0;
    }
    const struct submission submission = {
        .spec = spec, .uid = schedule->row.uid, .run_as = own->user};
    return submit_scheduled(schedule->engine, &submission, error);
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

void schedules_fire(struct engine *engine, int64_t id)
{
    struct hosted_schedule *schedule = by_id(engine, id);
    struct error error;
    if (!schedule)
        return;
    if (!users_have_room(engine, schedule->row.uid)) {
        schedule->in_line = true;
        TAILQ_INSERT_TAIL(&engine->schedules.line, schedule, link);
        return;
    }
    /* If it is unable, it stays out of the queue until schedules_review(). */
    if (!schedules_check_able(schedule, &error))
        return;
    if (schedule_step(&schedule->core, delays_now()))
        start_run(schedule, &error);
    schedules_save(schedule);
}

/* They go before all else and in their order, or one that is always due would starve the rest. */
void schedules_admit(struct engine *engine)
{
    int64_t place = INT64_MIN;
    for (struct hosted_schedule *schedule = TAILQ_FIRST(&engine->schedules.line), *next; schedule;
         schedule = next) {
        next = TAILQ_NEXT(schedule, link);
        if (users_have_room(engine, schedule->row.uid))
            file_under(schedule, place++);
    }
}
