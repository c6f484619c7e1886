/* What a notice says, and whether anyone wants it. notice_queue.h sends it. */
#pragma once

#include "common/notice_fields.h"
#include "daemon/store/jobs.h"

/* Of a job that has just become final. `recovered` says that it succeeded after a failure. */
void notices_tell_job(const struct job *job, bool recovered);
/* Of the batch that this job has just left with nothing to do. */
void notices_tell_batch(const struct job *last);
/* Of a schedule's times that got no run. `run` is as its runs are, with no id. It takes the place
 * of such a notice that is still owed. */
void notices_tell_missed(const struct notice_spec *wishes, int64_t schedule, const struct job *run,
                         int64_t count, int64_t total);
