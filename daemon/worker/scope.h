/* The systemd scope that is delegated to the workers of one state folder:
 *
 *   NAME.scope/workers   each worker that has had a job with needs
 *   NAME.scope/job-7.1   an attempt of such a job
 *
 * It is apart from the service, since systemd cannot restart a service while processes live in its
 * subgroups. The first worker makes it, the others join it, and it goes with the last. */
#pragma once

#include "daemon/worker/hook.h"

/* The scope's folder, once this worker is in it. If it cannot be, this is NULL, and *said, which
 * is zeroed, may say why. */
const char *scope_join(const char *name, struct last_line *said);
