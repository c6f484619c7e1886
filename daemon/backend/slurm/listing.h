/* What Slurm's commands say: squeue of a job, and sbatch when it fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/outcome.h"

/* All is empty if Slurm does not list the job. */
struct listing {
    int64_t id;
    char state[32], nodes[128], reason[128];
    int64_t ends_at; /* by the loop's clock, if it runs; may be UNBOUNDED */
};

/* Slurm ended the job itself. */
struct cause {
    const char *state;
    enum ending ending;
    const char *reason;
};

/* NULL if it did not. */
const struct cause *listing_cause(const struct listing *listing);
bool listing_is(const struct listing *listing, const char *state);
/* Whether it has ended, and holds no place in Slurm. */
bool listing_has_ended(const struct listing *listing);
/* Whether it says nothing of the job. In a federation, one that is revoked may run elsewhere. */
bool listing_is_silent(const struct listing *listing);
/* In milliseconds, from the likes of 1-02:03:04. UNBOUNDED if there is no limit. */
int64_t listing_read_time_left(const char *text);

enum refusal {
    REFUSAL_NONE,
    REFUSAL_UNSURE,  /* Slurm may have the job all the same */
    REFUSAL_PASSING, /* or at least not known to be final */
    REFUSAL_FINAL,
};

/* For an sbatch that gave no id. */
enum refusal listing_judge_refusal(int status, const char *message);
