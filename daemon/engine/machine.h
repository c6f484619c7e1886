/* What the machine has, as far as the daemon may use it: a container's limits count. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

/* In thousandths. */
int64_t machine_cpus(void);
int64_t machine_memory(void);
/* What could be given out now without swapping. */
int64_t machine_memory_available(void);
/* Appends the ids of its GPUs, as words. */
void machine_gpus(struct buffer *ids);
/* In thousandths: the average of the last minute, or if more, the other tasks that can run now. */
int64_t machine_load(void);
