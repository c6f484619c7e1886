/* When a job that waits will fit, and what will be left beside it then. */
#pragma once

#include "daemon/core/ledger.h"

struct spare {
    int64_t at; /* at the latest, by the running jobs' timeouts; or NEVER_ENDS */
    /* For each part of the need. With no time, it is the least for any order of ends. */
    int64_t amounts[NEED_PARTS];
};

void spare_find(const struct ledger *ledger, const struct need *need, struct spare *spare);

/* Spare GPUs are counted in whole cards, since a fraction keeps its card from being whole. */
static inline int64_t spare_rounded(int64_t resource, int64_t amount)
{
    return resource == RESOURCE_GPUS && amount > 0 && amount < WHOLE_CARD ? WHOLE_CARD : amount;
}
