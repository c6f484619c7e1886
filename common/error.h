/* An error for a user: one of the protocol's reasons, and a sentence that names the cause. */
#pragma once

#include <stdbool.h>

#include "common/alloc.h"

enum error_reason {
    ERROR_INVALID,
    ERROR_NOT_FOUND,
    ERROR_REJECTED,
    ERROR_DENIED,
    ERROR_TOO_LARGE,
    ERROR_UNAVAILABLE,
    ERROR_CEILING, /* by a limit that only root may pass. To a client it is ERROR_DENIED */
};

struct error {
    enum error_reason reason;
    char message[768]; /* may quote any bytes: escape it on the way out */
};

/* Both return false, so that a failing function can `return error_set(...)`. */
bool error_set(struct error *error, enum error_reason reason, const char *format, ...)
    PRINTF_LIKE(3);
/* Puts context, which brings its own separator ("line 3: "), in front of the message. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

const char *error_reason_name(enum error_reason reason);
/* ERROR_UNAVAILABLE for a name it does not know. */
enum error_reason error_reason_parse(const char *name);
