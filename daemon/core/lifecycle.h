/* A job's life: what each event does to a job in each state. lifecycle_step() only decides.
 * jobs_apply() in the engine gathers its facts, and carries out the step that it returns. */
#pragma once

#include "daemon/core/job_state.h"
#include "daemon/core/wait_reason.h"

enum job_event {
    EVENT_ACCEPT,      /* its pool has taken it */
    EVENT_DISCARD,     /* its pool has dropped it, at its submit or to make room for another */
    EVENT_DUE,         /* its time has come */
    EVENT_DEPENDENCY,  /* what it depends on has changed */
    EVENT_REVIEW,      /* something else that it may wait for has changed */
    EVENT_BORROW,      /* a job that waits for it lends it a place under their batch's limit */
    EVENT_START,       /* on a worker; or, for a new job, in its caller */
    EVENT_CLAIM,       /* a worker has begun it already, ahead of the commit */
    EVENT_END,         /* the attempt has ended */
    EVENT_NOT_STARTED, /* the attempt never began, and now never will */
    EVENT_DISOWN,      /* the attempt belongs to the state folder that this one is a copy of */
    EVENT_INTERRUPT,   /* the daemon is stopping, and the grace has run out */
    EVENT_PUT_BACK,    /* its memory is learned, and there is too little */
    /* What users ask for: */
    EVENT_CANCEL,
    EVENT_SIGNAL,
    EVENT_HOLD,
    EVENT_RELEASE,
    EVENT_RETRY,
    EVENT_SET,          /* its pool, its batch, or what it waits for */
    EVENT_SET_IN_PLACE, /* its other fields */
    EVENT_FORCE,        /* to the queue, from where it is started at once */
    EVENT_PAUSE,
    EVENT_RESUME,
    EVENT_COUNT,
};

struct job_facts {
    enum job_state state;
    unsigned waits; /* the WAITS() of all that keeps it from the queue */
    bool broken;    /* something that it depends on did not succeed */
    bool pool_stopped;
    bool in_bulk_change; /* a cancel or hold of many jobs has yet to reach it */
    bool user_has_room;  /* for one more unfinished job */
    /* Of a running job: */
    bool by_caller, paused;
    bool cancelling, interrupting; /* it has been told to end so */
    bool may_requeue;              /* it asked for `requeue` */
    bool may_retry;                /* it has retries left, and its batch is not halted */
    /* For EVENT_END: */
    enum job_state ended_as;
    bool was_put_back;
    bool in_stop; /* a stop of the daemon, or a reboot, is what killed its worker if it is lost */
};

/* Changes to the job's record. They are made in this order. */
enum job_change {
    CHANGE_SETTINGS = 1 << 0, /* take those that came with the event */
    CHANGE_BEGIN_ATTEMPT = 1 << 1,
    CHANGE_RECORD_OUTCOME = 1 << 2,
    CHANGE_MEASURE_LOGS = 1 << 3, /* in place of an outcome */
    CHANGE_UNDO_ATTEMPT = 1 << 4,
    CHANGE_ARCHIVE_ATTEMPT = 1 << 5, /* add it to the job's history, and clear it */
    CHANGE_BACK_OFF = 1 << 6,        /* use up a retry, and set the time of the next attempt */
    CHANGE_RESET_RETRIES = 1 << 7,
    CHANGE_CANCELLING = 1 << 8,
    CHANGE_INTERRUPTING = 1 << 9,
    CHANGE_HOLD = 1 << 10,
    CHANGE_CLEAR_HOLD = 1 << 11,
    CHANGE_CLEAR_DUE = 1 << 12,
    CHANGE_NOT_EVICTABLE = 1 << 13,
    CHANGE_FINISH = 1 << 14, /* it ends now, and not by an attempt's outcome */
    CHANGE_PUTTING_BACK = 1 << 15,
    CHANGE_PAUSE = 1 << 16,
    CHANGE_RESUME = 1 << 17,
};

/* What becomes of the sentence in the job's `reason`. */
enum reason_change {
    REASON_KEEP,
    REASON_CLEAR,
    REASON_GIVEN, /* the one that came with the event */
    REASON_POOL_STOPPED,
    REASON_BROKEN,
    REASON_NO_ROOM,
};

/* What to do once the record is stored. */
enum job_action {
    DO_ANNOUNCE = 1 << 0, /* tell those who watch the job */
    DO_RUN = 1 << 1,
    DO_STOP = 1 << 2,
    DO_SIGNAL = 1 << 3,
    DO_REVIEW = 1 << 4,    /* follow with EVENT_REVIEW */
    DO_SET_ASIDE = 1 << 5, /* wake it for no time or limit: the bulk change will reach it */
    DO_ADJUST = 1 << 6,    /* tell its executor of its pause and its timeout */
};

struct job_step {
    bool applies; /* if not, the rest means nothing */
    enum job_state state;
    unsigned changes;
    enum reason_change reason;
    unsigned actions;
};

struct job_step lifecycle_step(enum job_event event, const struct job_facts *facts);
/* The states in which the event can apply. */
unsigned lifecycle_states(enum job_event event);
