/* What a job asks for of the resources that all pools share. */
#pragma once

#include <stdint.h>

/* Memory is counted in bytes, CPUs and GPUs in thousandths, and the named ones in units. */
enum { RESOURCE_MEMORY, RESOURCE_CPUS, RESOURCE_GPUS, RESOURCE_NAMED, RESOURCES_MOST = 1024 };
enum { NO_RESOURCE = -1, WHOLE_CARD = 1000, CARDS_MOST = 64, NEED_PARTS = RESOURCE_NAMED + 8 };
#define NEVER_ENDS INT64_MAX

struct need {
    int64_t duration; /* the longest that it can run, in milliseconds; or NEVER_ENDS */
    /* Not 0 if its memory is learned: names the jobs that it is learned from. The first part is
     * then the memory, at today's figure but no less than `least`, and no more than `most` unless
     * that is 0. */
    int64_t subject, least, most;
    int64_t count;
    struct portion {
        int64_t resource, amount;
    } parts[NEED_PARTS]; /* by resource */
};

static inline int64_t need_amount(const struct need *need, int64_t resource)
{
    for (int64_t i = 0; i < need->count; i++)
        if (need->parts[i].resource == resource)
            return need->parts[i].amount;
    return 0;
}

/* A figure that was raised must still fit if the total has been lowered since. */
static inline void need_set_figure(struct need *need, int64_t figure, int64_t total)
{
    const int64_t least = need->least < total ? need->least : total;
    need->parts[0].amount = figure > least ? figure : least;
    if (need->most && need->parts[0].amount > need->most)
        need->parts[0].amount = need->most;
}
