/* Schedules, as they are stored: a state that changes with each run, and a definition. */
#pragma once

#include "daemon/store/store.h"

struct schedule_row {
    int64_t id, uid;
    char *name, *pool;
    int64_t from_file;
    int64_t removed; /* kept until its run ends, so that a new one of its name cannot overlap it */
    int64_t mode, owed, runs, missed, dealt_at;
    int64_t due_at, due_boot, boot; /* as a job's */
    int64_t job;                    /* the unfinished run, or 0 */
    int64_t last_job, last_state, last_started_at, last_finished_at;
    int64_t last_success_at;
    int64_t stopped_job, stopped_state; /* the run that ended the series */
};

/* The parts of a definition, each a JSON object. They are apart so that each reader can leave out
 * what it does not need, which may be large. */
enum definition_part {
    PART_TIMING,
    PART_JOB,
    PART_PRIVATE, /* the job's environment and stdin */
    PART_COUNT,
};

/* Calls `visit` in order of id. It takes the row's strings. */
void store_schedules_load(struct store *store,
                          void (*visit)(void *context, const struct schedule_row *row),
                          void *context);
void store_schedule_save(struct store *store, const struct schedule_row *row);
void store_schedule_delete(struct store *store, int64_t id);
/* Its id, or 0. Both also find removed ones. */
int64_t store_schedule_by_name(struct store *store, int64_t uid, const char *name);
/* The one that comes next, in order of owner and then name. */
int64_t store_schedule_after(struct store *store, int64_t uid, const char *name);
int64_t store_schedule_count(struct store *store, int64_t uid);

void store_schedule_get_part(struct store *store, int64_t id, enum definition_part part,
                             struct buffer *text);
void store_schedule_put_part(struct store *store, int64_t id, enum definition_part part,
                             const struct buffer *text);
