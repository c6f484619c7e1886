/* Clocks, in milliseconds. */
#pragma once

#include <stdint.h>

int64_t clock_wall_ms(void);
/* Stands still during a suspend: for timeouts. */
int64_t clock_monotonic_ms(void);
/* Counts a suspend and ignores steps of the wall clock: for delays. */
int64_t clock_boot_ms(void);
/* The processor time that this process has used. */
int64_t clock_cpu_ms(void);
