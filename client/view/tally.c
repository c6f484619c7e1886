#include "client/view/tally.h"

#include "client/member.h"

const char *const tally_final_states[TALLY_FINAL_STATES] = {
    "succeeded", "failed", "timed-out", "cancelled", "discarded", "skipped", "interrupted", "lost",
};

json_int_t tally_ended(const json_t *states)
{
    json_int_t count = 0;
    for (size_t i = 0; i < TALLY_FINAL_STATES; i++)
        count += member_int(states, tally_final_states[i]);
    return count;
}

json_int_t tally_unsuccessful(const json_t *states)
{
    return tally_ended(states) - member_int(states, "succeeded");
}
