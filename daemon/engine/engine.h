/* The engine feeds the core, commits, and only then acts.
 *
 * In each turn of the loop, requests and executors' events change memory and write to the store's
 * open transaction. What the outside may see of that (replies, starts, kills) waits in the outbox.
 * Just before the loop sleeps, the engine commits once and lets the outbox go.
 *
 * If the commit fails, memory is ahead of the disk. The engine then drops all of it, lets go of its
 * executors, reloads, and is "failing" until a write works again. Then it recovers as at start-up.
 */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "common/paths.h"
#include "daemon/backend/backend.h"
#include "daemon/config/config.h"
#include "daemon/engine/batch_limits.h"
#include "daemon/engine/delays.h"
#include "daemon/engine/loans.h"
#include "daemon/engine/lookup.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/retention.h"
#include "daemon/engine/task.h"
#include "daemon/engine/watch.h"
#include "daemon/store/jobs.h"
#include "daemon/store/users.h"

enum phase {
    PHASE_RUNNING,
    PHASE_DRAINING,   /* takes no new job, and stops once the queues are empty */
    PHASE_STOPPING,   /* starts none either, and exits once the running ones have ended */
    PHASE_LEAVING,    /* exits after this turn, leaving running jobs to the next daemon */
    PHASE_RESTARTING, /* the same, and is the next daemon */
};

/* How the engine reaches its clients. */
struct engine_hooks {
    void *context;
    void (*settled)(void *context);  /* the turn's changes are made; the commit is next */
    void (*released)(void *context); /* the outbox has let go what it can */
    /* Memory is about to be dropped: give up every watch, blocker and pointer into the engine. */
    void (*reset)(void *context, const struct error *cause);
    /* At a stop, once no job runs: whether clients have had their last answers. */
    bool (*may_exit)(void *context);
};

struct user_load {
    int64_t uid, unfinished;
};

struct job_counts {
    int64_t unfinished, finished;
    int64_t arrivals; /* rises whenever a job with dependencies becomes unfinished */
    struct user_load *users;
    size_t user_count;
};

struct engine {
    uv_loop_t *loop;
    const struct paths *paths;
    struct config *config;
    struct store *store;
    struct engine_hooks hooks;
    struct account account; /* its owner */
    struct user last_user;  /* the other user who was last asked about */
    struct lookups lookups;
    bool is_service; /* a service manager started it, and so will after a reboot */
    int64_t boot, started_at;
    int64_t last_id, reserved_id, last_serial;

    TAILQ_HEAD(, hosted_pool) pools;
    LIST_HEAD(, worker) workers; /* also those that have left their pool, until that is committed */
    LIST_HEAD(, caller) callers;
    struct job_counts counts;
    struct ordered_set left_running; /* loaded as running, and yet to be recovered */
    struct delays delays;
    struct {
        struct hosted_schedule **all; /* in order of id */
        size_t count;
        TAILQ_HEAD(, hosted_schedule) line; /* due, but their owners have no room for a job */
    } schedules;
    struct task settling; /* passes jobs' ends on to their dependants */
    struct batch_limits limits;
    struct loans loans;
    struct retention retention;
    struct shredder shredder;
    struct watches watches;
    struct tasks tasks;
    struct outbox outbox;
    enum { DISK_UNCHECKED, DISK_ROOMY, DISK_LOW } disk; /* in this turn */

    uv_prepare_t turn;
    uv_idle_t busy;        /* keeps the loop from sleeping */
    uv_timer_t pool_timer; /* the pools' next deadline */
    enum phase phase;
    uv_timer_t stop_timer;
    bool out_of_patience;
    /* Only during recovery: how the last daemon left its running jobs. */
    struct {
        bool stopping;   /* it was killed during a stop */
        bool other_pids; /* it ran in another pid namespace, as before a container's restart */
        bool original;   /* it ran on the folder that this one is a copy of */
    } predecessor;
    struct {
        bool now, probe_due;
        bool doubted; /* the store's files are to be checked before the next commit */
        struct error cause;
        int64_t delay, at;
        uv_timer_t timer;
    } failing;
};

/* Takes the config. The working directory is the state folder, which the caller has locked. */
struct engine *engine_open(uv_loop_t *loop, const struct paths *paths, struct config *config,
                           struct error *error);
/* Recovers what the last daemon left and starts the pools. The engine ends the loop by uv_stop().
 */
void engine_start(struct engine *engine, const struct engine_hooks *hooks);
/* Runs the loop once more, to close its handles. */
void engine_close(struct engine *engine);

/* The core's clock. */
int64_t engine_now(const struct engine *engine);
/* False, with the cause, while the engine is failing. */
bool engine_writable(const struct engine *engine, struct error *error);
/* Has it check, before it commits again, that the store's files are still in their folder. */
void engine_doubt_store(struct engine *engine);
/* False, with the cause, while the disk is too full for new jobs. */
bool engine_has_disk(struct engine *engine, struct error *error);
/* Whether requests and tasks that write are to wait, so that a checkpoint holds up no reader. */
bool engine_defers_changes(const struct engine *engine);
/* False if the file has errors; then nothing has changed. The report is also logged. */
bool engine_reload(struct engine *engine, struct config_report *report);
