/* The schedules that the daemon hosts. Each change is stored in the turn's commit, together with
 * the job that it starts or ends: so a crash can neither double a run nor drop one. */
#pragma once

#include "daemon/core/schedule.h"
#include "daemon/engine/engine.h"
#include "daemon/store/schedules.h"

struct hosted_schedule {
    struct schedule core;
    struct schedule_row row; /* what the core also has is as of the last save */
    struct engine *engine;
    struct watch watch; /* on its unfinished run */
    struct {
        enum delay_clock clock;
        int64_t due;
    } filed;
    TAILQ_ENTRY(hosted_schedule) link;
    bool in_line;   /* and not in the delay queue */
    char *fault;    /* why its stored timing cannot be used now, or NULL */
    bool in_config; /* during a reload */
};

void schedules_load(struct engine *engine);
void schedules_unload(struct engine *engine);
/* NULL if there is none. Also finds one that was removed while it had a run. */
struct hosted_schedule *schedules_find(const struct engine *engine, int64_t uid, const char *name);
/* The next in order of owner, then name; NULL after the last. */
struct hosted_schedule *schedules_after(const struct engine *engine, int64_t uid, const char *name);
/* A blank one, which the caller is to define and save. */
struct hosted_schedule *schedules_create(struct engine *engine, int64_t uid, const char *name);
/* Stores its state, and files it under its next time. */
void schedules_save(struct hosted_schedule *schedule);
/* A run that is unfinished goes on. */
void schedules_remove(struct hosted_schedule *schedule);

/* Fails, with the reason, if it can start no run now whatever its mode. */
bool schedules_check_able(const struct hosted_schedule *schedule, struct error *error);
/* Starts a run that is not due. */
bool schedules_run_now(struct hosted_schedule *schedule, struct error *error);
/* From the delay queue, which has let go of it. */
void schedules_fire(struct engine *engine, int64_t id);
/* Once a turn: sends those in line back to the delay queue, if their owners now have room. */
void schedules_admit(struct engine *engine);
/* Looks at them all again, after a change of the wall clock, of the zones, or of a pool's door. */
void schedules_review(struct engine *engine);
