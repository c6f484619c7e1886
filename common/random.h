/* Random numbers from the kernel. */
#pragma once

#include <stdint.h>

uint64_t random_number(void);
