/* Learns from the peaks of memory of jobs that have ended. */
#pragma once

#include "daemon/store/jobs.h"

/* For a job that has just left `running`. */
void learning_note_end(const struct job *job);
/* Has the queued jobs of this subject, or with 0 of any, take today's figure. */
void learning_refigure(int64_t subject);
