#include "daemon/core/dependency.h"

struct standing standing_of_job(enum job_state state)
{
    return (struct standing){
        .first_unfinished = state_is_final(state) ? NO_JOB : 0,
        .first_unsuccessful = STATES(state) & STATES_UNSUCCESSFUL ? 0 : NO_JOB,
    };
}

struct child_span edge_span_for(struct standing parent, bool any, enum edge_status status)
{
    const int64_t unbroken = any ? NO_JOB : parent.first_unsuccessful;
    const int64_t met = parent.first_unfinished < unbroken ? parent.first_unfinished : unbroken;
    if (status == EDGE_MET)
        return (struct child_span){0, met};
    return status == EDGE_PENDING ? (struct child_span){met, unbroken}
                                  : (struct child_span){unbroken, NO_JOB};
}

enum edge_status edge_status_for(struct standing parent, bool any, int64_t child)
{
    const struct child_span pending = edge_span_for(parent, any, EDGE_PENDING);
    if (child <= pending.above)
        return EDGE_MET;
    return child <= pending.up_to ? EDGE_PENDING : EDGE_BROKEN;
}
