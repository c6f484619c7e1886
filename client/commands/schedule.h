/* What schedule.c and schedules.c share. */
#pragma once

#include "client/cli/command.h"
#include "client/rpc/rpc.h"
#include "common/json.h"

#define ON_ONE_SCHEDULE .operands = "NAME", .min_operands = 1, .max_operands = 1

/* {name}, from the first operand. */
static inline json_t *schedule_params(const struct invocation *invocation)
{
    const char *name = invocation->operands[0];
    return json_pack("{so}", "name", json_bytes(name, strlen(name)));
}
