#include "daemon/core/job_state.h"

#include <string.h>

#define BACKOFF_MOST (3600L * 1000)

const char *state_name(enum job_state state)
{
    static const char *const names[STATE_COUNT] = {
        "waiting",   "queued",    "running", "succeeded",   "failed", "timed-out",
        "cancelled", "discarded", "skipped", "interrupted", "lost",
    };
    return names[state];
}

unsigned states_parse(const char *name)
{
    for (enum job_state state = 0; state < STATE_COUNT; state++)
        if (strcmp(name, state_name(state)) == 0)
            return STATES(state);
    if (strcmp(name, "unfinished") == 0)
        return STATES_UNFINISHED;
    return strcmp(name, "unsuccessful") == 0 ? STATES_UNSUCCESSFUL : 0;
}

bool state_is_retried(enum job_state state)
{
    return state == STATE_FAILED || state == STATE_TIMED_OUT || state == STATE_INTERRUPTED ||
           state == STATE_LOST;
}

int64_t retry_backoff(int64_t first_delay, int64_t used)
{
    if (first_delay >= BACKOFF_MOST)
        return first_delay;
    const int64_t delay = first_delay << (used < 32 ? used : 32);
    return delay < BACKOFF_MOST ? delay : BACKOFF_MOST;
}
