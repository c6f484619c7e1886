/* A progress bar on stderr, if that is a terminal. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum { PROGRESS_EVERY_MS = 200 };

struct progress {
    bool terminal; /* stderr is one */
    bool bar;
    int64_t began;
    int64_t rate_since; /* 0 before the first drawing */
    json_int_t ended_before;
};

struct progress progress_new(bool bar_wanted);
/* `growing` says that more jobs are to come. report_status(NULL) erases it. */
void progress_draw(struct progress *progress, const json_t *states, json_int_t total, bool growing);
