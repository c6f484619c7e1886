/* Turns a launch into the RUN that a poold-worker reads, here or on a node. */
#pragma once

#include "daemon/backend/backend.h"

/* What a RUN says of the worker that it goes to. It is zeroed for a job that any may claim. */
struct run_context {
    uint32_t slot, position;
    const char *board; /* NULL unless it may claim jobs from there */
};

/* To be freed. */
struct buffer run_request_encode(const struct launch *launch, const struct run_context *context);
