/* The states of a job, and when an attempt earns another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Stored: never renumber. */
enum job_state {
    STATE_WAITING,
    STATE_QUEUED,
    STATE_RUNNING,
    STATE_SUCCEEDED,
    STATE_FAILED,
    STATE_TIMED_OUT,
    STATE_CANCELLED,
    STATE_DISCARDED,
    STATE_SKIPPED,
    STATE_INTERRUPTED,
    STATE_LOST,
    STATE_COUNT,
    STATE_NEW = STATE_COUNT, /* of a job that is being submitted; never stored */
};

/* Sets of states. */
#define STATES(state) (1U << (state))
#define STATES_ALL (STATES(STATE_COUNT) - 1)
#define STATES_UNSTARTED (STATES(STATE_WAITING) | STATES(STATE_QUEUED))
#define STATES_UNFINISHED (STATES(STATE_SUCCEEDED) - 1)
#define STATES_FINAL (STATES_ALL & ~STATES_UNFINISHED)
#define STATES_UNSUCCESSFUL (STATES_FINAL & ~STATES(STATE_SUCCEEDED))

static inline bool state_is_final(enum job_state state)
{
    return state >= STATE_SUCCEEDED;
}

const char *state_name(enum job_state state);
/* The set that a state's name, `unfinished` or `unsuccessful` stands for; 0 if none. */
unsigned states_parse(const char *name);

/* Whether `retries` covers an attempt that ended so. */
bool state_is_retried(enum job_state state);
/* The wait before a retry, after `used` earlier ones: it doubles up to an hour. */
int64_t retry_backoff(int64_t first_delay, int64_t used);
