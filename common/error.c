#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const reason_names[] = {
    [ERROR_INVALID] = "invalid",     [ERROR_NOT_FOUND] = "not-found",
    [ERROR_REJECTED] = "rejected",   [ERROR_DENIED] = "denied",
    [ERROR_TOO_LARGE] = "too-large", [ERROR_UNAVAILABLE] = "unavailable",
    [ERROR_CEILING] = "denied",
};

bool error_set(struct error *error, enum error_reason reason, const char *format, ...)
{
    char message[sizeof error->message]; /* the arguments may quote the old message */
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    error->reason = reason;
    memcpy(error->message, message, strlen(message) + 1);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    char context[sizeof error->message];
    va_list args;

    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    return error_set(error, error->reason, "%s%s", context, error->message);
}

const char *error_reason_name(enum error_reason reason)
{
    return reason_names[reason];
}

enum error_reason error_reason_parse(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(reason_names); i++)
        if (strcmp(name, reason_names[i]) == 0)
            return (enum error_reason)i;
    return ERROR_UNAVAILABLE;
}
