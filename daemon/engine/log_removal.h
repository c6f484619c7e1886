/* Removing the log files of pruned jobs: off the loop, and only once the commit that drops the jobs
 * is safe. What is yet to be removed is stored, so a crash leaves no file behind. */
#pragma once

#include "daemon/store/jobs.h"

/* For a job that has just been deleted from the store. */
void log_removal_add(const struct job *job);
/* Takes up what the last daemon did not get to. */
void log_removal_resume(void);
bool log_removal_is_under_way(void);
/* While a backup may want the files. They do not count as under way meanwhile. */
void log_removal_put_off(bool waits);
