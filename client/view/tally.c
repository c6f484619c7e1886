#include "client/view/tally.h"

#include "client/io/json.h"

const char *const job_final_states[JOB_FINAL_STATES] = {
    "succeeded", "failed", "timed-out", "cancelled", "discarded", "skipped", "interrupted", "lost",
};

json_int_t job_count_ended(const json_t *states)
{
    json_int_t count = 0;
    for (size_t i = 0; i < JOB_FINAL_STATES; i++)
        count += json_get_int(states, job_final_states[i]);
    return count;
}

json_int_t job_count_unsuccessful(const json_t *states)
{
    return job_count_ended(states) - json_get_int(states, "succeeded");
}
