/* What every module of the engine may read: the daemon's surroundings, its phase and its clock.
 * There is one engine in a process. All its other state is private to one file or another. */
#pragma once

#include <uv.h>

#include "common/account.h"
#include "common/paths.h"
#include "daemon/config/config.h"
#include "daemon/store/store.h"

#define SENTENCE_DAEMON_PAUSED "the daemon is paused, until `poolctl daemon resume`"

enum phase {
    PHASE_RUNNING,
    PHASE_DRAINING,   /* takes no new job, and stops once the queues are empty */
    PHASE_STOPPING,   /* starts none either, and exits once the running ones have ended */
    PHASE_LEAVING,    /* exits after this turn, leaving running jobs to the next daemon */
    PHASE_RESTARTING, /* the same, and is the next daemon */
};

struct engine_context {
    uv_loop_t *loop;
    const struct paths *paths;
    const struct config *config;
    struct store *store;
    struct account account; /* the daemon's owner */
    int64_t boot;           /* a number that differs after each reboot */
    int64_t started_at;
    enum phase phase;
    bool paused; /* it starts no job, schedule or notice, and prunes nothing by itself */
    const struct error *failure; /* why the database cannot be written, or NULL */
};

extern const struct engine_context *const engine;

/* Takes the config. context_close() is due even if it fails. */
bool context_open(uv_loop_t *loop, const struct paths *paths, struct config *config,
                  struct error *error);
void context_close(void);
/* Takes it. */
void context_set_config(struct config *config);
void context_set_phase(enum phase phase);
/* It is stored, so that no restart ends a pause. */
void context_set_paused(bool paused);
void context_load_paused(void);
/* Copies the cause. NULL ends the failure. */
void context_set_failure(const struct error *cause);

/* False, with the cause, while the database cannot be written. */
bool engine_writable(struct error *error);
/* False, with the cause, while the disk is too full for new jobs. */
bool engine_has_disk(struct error *error);
/* Whether requests and tasks that write are to wait, so that a checkpoint holds up no reader. */
bool engine_defers_changes(void);

/* The monotonic clock in milliseconds, as the loop last read it. */
int64_t engine_now(void);
/* For a static timer, which needs no other setup. With no `fire`, it only causes a turn. */
void timer_start(uv_timer_t *timer, uv_timer_cb fire, int64_t delay);
void timer_stop(uv_timer_t *timer);
