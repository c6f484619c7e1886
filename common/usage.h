/* What the descendants of a process use now, by /proc. */
#pragma once

#include "common/process.h"

struct usage {
    int64_t cpu_us;
    int64_t memory; /* without the files that they have read or mapped */
    int64_t files;  /* the most that one of them has mapped */
    size_t processes;
};

/* Looks at no more than `most` processes. Unless it is `exact`, which takes some milliseconds a
 * gigabyte, pages that several share are counted for each. */
struct usage usage_below(pid_t ancestor, size_t most, bool exact);
