/* Carries out one order: the before hook, the job, the after hook, with each step on record. */
#pragma once

#include "daemon/worker/order.h"
#include "daemon/worker/record.h"
#include "daemon/worker/uplink.h"

/* Serves the link meanwhile, and leaves the result in *record. Needs no daemon to finish. */
void attempt_run(const struct order *order, struct uplink *uplink, struct record *record);

/* Answers the ADOPT that the link holds: HELLO if the record is of that attempt, else hangs up. */
bool attempt_answer_adopt(struct uplink *uplink, const struct record *record);
