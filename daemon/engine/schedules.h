/* The schedules that the daemon hosts. Each change is stored in the turn's commit, together with
 * the job that it starts or ends: so a crash can neither double a run nor drop one. */
#pragma once

#include "common/schedule_fields.h"
#include "daemon/core/schedule.h"
#include "daemon/engine/delays.h"
#include "daemon/engine/watch.h"
#include "daemon/store/schedules.h"

struct hosted_schedule {
    struct schedule core;
    struct schedule_row row;  /* what the core also has is as of the last save */
    struct watch watch;       /* on its unfinished run */
    struct deadline deadline; /* under which the delay queue has it */
    TAILQ_ENTRY(hosted_schedule) link;
    bool in_line;       /* and not in the delay queue */
    char *fault;        /* why its stored timing cannot be used now, or NULL */
    bool in_config;     /* during a reload */
    bool failed_before; /* as a run ends: the one before it did not succeed */
};

void schedules_load(void);
void schedules_unload(void);
/* NULL if there is none. Also finds one that was removed while it had a run. */
struct hosted_schedule *schedules_find(int64_t uid, const char *name);
/* The next in order of owner, then name; NULL after the last. */
struct hosted_schedule *schedules_after(int64_t uid, const char *name);
/* Also those that were removed while they had a run. */
size_t schedules_count(void);
/* A blank one, which the caller is to define and save. */
struct hosted_schedule *schedules_create(int64_t uid, const char *name);
/* Stores its state, and sets the timer for its next time. */
void schedules_save(struct hosted_schedule *schedule);
/* A run that is unfinished goes on. */
void schedules_remove(struct hosted_schedule *schedule);
/* At the first start after a boot: those of @reboot become due. */
void schedules_note_boot(void);
/* Ends a reload: removes those from the file that are not marked `in_config`, and reviews the rest.
 */
void schedules_end_reload(void);

/* Each fills a zeroed spec from the store, with its defaults. False if the store has failed. */
bool schedules_read_timing(const struct hosted_schedule *schedule, struct schedule_spec *spec);
bool schedules_read_job(const struct hosted_schedule *schedule, enum definition_part last,
                        struct job_spec *spec);
/* Sets the core's rules from the stored timing, and sets or clears the schedule's `fault`. */
void schedules_read_rules(struct hosted_schedule *schedule);

/* Fails, with the reason, if it can start no run now whatever its mode. */
bool schedules_check_able(const struct hosted_schedule *schedule, struct error *error);
/* Starts a run that is not due. */
bool schedules_run_now(struct hosted_schedule *schedule, struct error *error);
/* From the delay queue, which has let go of it. */
void schedules_fire(int64_t id);
/* Once a turn: sends those in line back to the delay queue, if their owners now have room. */
void schedules_admit(void);
/* Once a turn: looks at them all again if the wall clock was set, or a user or a pool has changed.
 */
void schedules_review_if_due(void);
