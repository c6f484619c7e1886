/* What a daemon stores of its circumstances, so that the next can judge the jobs that it left. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How the last daemon left its running jobs. All false, except during a recovery. */
struct predecessor {
    bool stopping;        /* it was killed during a stop */
    bool other_pids;      /* it ran in another pid namespace, as before a container's restart */
    bool other_boot;      /* there has been none since the machine or the container started */
    bool forgotten;       /* the store has lost its latest commits */
    bool original;        /* it ran on the folder that this one is a copy of */
    int64_t backed_up_at; /* if this one is a backup */
};

extern const struct predecessor *const predecessor;

/* Before the first commit of a store that has no such facts yet, to spare it a second. */
void predecessor_start(void);
/* Sets `predecessor`, and stores this daemon's circumstances in the turn's commit. */
void predecessor_examine(void);
void predecessor_forget(void);
/* From the beginning of a stop until no job runs. */
void predecessor_note_stopping(bool stopping);
