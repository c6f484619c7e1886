/* The part of why.h that is about resources. */
#pragma once

#include "daemon/engine/why.h"

/* Adds to the reason of a queued job that they keep back. See why_explain() for `viewer`. */
void why_explain_resources(const struct job *job, int64_t viewer, struct explanation *why);
