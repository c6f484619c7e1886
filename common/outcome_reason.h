/* Wording an outcome's reason. */
#pragma once

#include "common/alloc.h"
#include "common/outcome.h"

/* By enum ending, up to a NULL. ENDING_LOST has none, since nobody is left to report it. */
extern const char *const ending_names[];

/* How the clause for ENDING_OVER_MEMORY begins. */
#define CLAUSE_OVER_MEMORY "it needed more memory than"

/* Adds a clause to the reason, as far as it fits. */
void outcome_add_reason(struct outcome *outcome, const char *format, ...) PRINTF_LIKE(2);
/* An attempt that ended now, with no process of its own. */
struct outcome outcome_without_status(enum ending ending);
