#include "common/open_files.h"

#include <stddef.h>

static rlim_t first_limit = RLIM_INFINITY;

void open_files_raise(rlim_t first)
{
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    first_limit = first ? first : files.rlim_cur;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

rlim_t open_files_first(void)
{
    return first_limit;
}

void open_files_lower(pid_t child)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_cur <= first_limit)
        return;
    files.rlim_cur = first_limit;
    prlimit(child, RLIMIT_NOFILE, &files, NULL);
}
