/* The part of why.h that is about resources. */
#pragma once

#include "daemon/engine/explanation.h"
#include "daemon/store/jobs.h"

/* Adds to the reason of a queued job that they keep back. See why_explain() for `viewer`. */
void why_explain_resources(const struct job *job, int64_t viewer, struct explanation *why);
/* Whether that is so of a queued job. */
bool why_resources_keep_back(const struct job *job);
