#include "common/outcome_reason.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"

const char *const ending_names[] = {
    [ENDING_NATURAL] = "natural",         [ENDING_NOT_RUN] = "not-run",
    [ENDING_TIMED_OUT] = "timed-out",     [ENDING_CANCELLED] = "cancelled",
    [ENDING_INTERRUPTED] = "interrupted", NULL,
};

void outcome_add_reason(struct outcome *outcome, const char *format, ...)
{
    char clause[sizeof outcome->reason];
    size_t used = strlen(outcome->reason);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(clause, sizeof clause, format, arguments);
    va_end(arguments);
    snprintf(outcome->reason + used, sizeof outcome->reason - used, "%s%s", used ? "; " : "",
             clause);
}

struct outcome outcome_without_status(enum ending ending)
{
    return (struct outcome){
        .ending = (int32_t)ending, .exit_code = -1, .finished_at = clock_wall_ms()};
}
