/* Finding a method of handlers.h by its name. */
#pragma once

#include "daemon/api/handlers.h"

enum method_nature {
    METHOD_READS,
    METHOD_CONFIRMS, /* changes nothing, but scripts act on its word: it too waits for the flush */
    METHOD_CHANGES,
};

enum method_access {
    FOR_OWNER, /* the default: the daemon's owner, and root */
    FOR_USERS, /* the handler keeps others to their own jobs, batches and schedules */
};

struct method {
    const char *name;
    method_handler *handle;
    enum method_nature nature;
    enum method_access access;
};

const struct method *method_find(const char *name, struct error *error);
