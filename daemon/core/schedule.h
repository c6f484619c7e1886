/* When a schedule runs, with no I/O and no clock. Events come in as calls, with the time;
 * schedule_deadline() says when to call schedule_step(). Times are milliseconds. */
#pragma once

#include <stddef.h>

#include "daemon/core/cron.h"

#define SCHEDULE_NEVER CRON_NEVER
/* The most runs that MISSED_ALL owes at one time. */
#define SCHEDULE_MOST_OWED 1000
/* The most missed times of a cron expression that are counted after one gap. */
#define SCHEDULE_MOST_COUNTED 10000

enum delay_clock {
    DELAY_BOOT, /* counts a suspend, and is never set: for intervals */
    DELAY_WALL,
    DELAY_CLOCKS,
};

/* One moment by both clocks. */
struct now {
    int64_t wall, boot;
};

enum timing { TIMING_EVERY, TIMING_FIXED_DELAY, TIMING_CRON, TIMING_REBOOT };
enum missed { MISSED_ONCE, MISSED_ALL, MISSED_SKIP };

struct schedule_rules {
    enum timing timing;
    int64_t period, initial_delay; /* for TIMING_EVERY and TIMING_FIXED_DELAY */
    int64_t offset;                /* its share of `jitter`, by which the series is later */
    struct cron cron;
    struct cron_zone zone;
    enum missed missed;
    bool stop_on_failure;
};

/* Stored: never renumber. */
enum schedule_mode { SCHEDULE_ACTIVE, SCHEDULE_PAUSED, SCHEDULE_STOPPED };

struct schedule {
    struct schedule_rules rules;
    enum schedule_mode mode;
    bool running;
    int64_t due;      /* the first time that is not dealt with, by schedule_clock() */
    int64_t dealt_at; /* by the wall clock, when a time was last dealt with; 0 if none was */
    int64_t owed;     /* runs that are to start as soon as they can */
    int64_t runs, missed;
};

enum delay_clock schedule_clock(const struct schedule *schedule);
/* Makes a new series. */
void schedule_begin(struct schedule *schedule, const struct schedule_rules *rules, struct now now);
/* Changes the rules. The next run moves only as far as they have changed. */
void schedule_configure(struct schedule *schedule, const struct schedule_rules *rules,
                        struct now now);
/* After the wall clock was set, or the rules of the zone may have changed. */
void schedule_recheck(struct schedule *schedule, struct now now);
/* After a reboot: sets the due time from what it was by the wall clock. */
void schedule_rebase(struct schedule *schedule, int64_t due_at, struct now now);
/* At the first start after a boot. It matters only to TIMING_REBOOT, for which a run that is still
 * to come serves this boot. */
void schedule_note_boot(struct schedule *schedule, struct now now);

/* By schedule_clock(). It may have passed, and is SCHEDULE_NEVER while a run is unfinished. */
int64_t schedule_deadline(const struct schedule *schedule);
/* True if a run is to start now. */
bool schedule_step(struct schedule *schedule, struct now now);
/* A run starts that was not due. There must be no unfinished one. */
void schedule_force(struct schedule *schedule);
/* `end` may be in the past. */
void schedule_ended(struct schedule *schedule, bool failed, struct now end);
void schedule_pause(struct schedule *schedule);
/* Also after a stop. The times in between are neither made up nor counted as missed. */
void schedule_resume(struct schedule *schedule, struct now now);

/* A time of schedule_clock() by the wall clock. */
int64_t schedule_wall_time(const struct schedule *schedule, int64_t time, struct now now);
/* Fills in the coming starts by the wall clock, as if runs took no time. Returns how many. */
size_t schedule_forecast(const struct schedule *schedule, struct now now, int64_t *times,
                         size_t most);
