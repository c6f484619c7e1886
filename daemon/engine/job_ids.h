/* Ids for new jobs. An id that a client has been given is never given again. */
#pragma once

#include <stdint.h>

void job_ids_load(void);
int64_t job_ids_last(void);
int64_t job_ids_next(void);
/* At an orderly exit, gives back the ids that were reserved and not used. */
void job_ids_release(void);
