/* Gives the process of a job or hook the pool's `worker` settings. */
#pragma once

#include "common/buffer.h"
#include "daemon/worker/link.h"

/* Runs in the vfork child. Returns NULL, or with errno set what could not be done. */
const char *settings_apply(const struct link_settings *settings);
/* The same, for giving up root for good. With no groups it changes nothing. */
const char *settings_become_user(const struct link_run *run, const struct buffer *groups);
