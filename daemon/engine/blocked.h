/* Submitters that wait for room in a pool, first come first served. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct blocked_line {
    TAILQ_HEAD(, blocked_submit) submits;
    int64_t count;
};

struct blocked_submit {
    TAILQ_ENTRY(blocked_submit) link;
    struct blocked_line *line; /* NULL when it does not wait */
    bool forced;               /* its next job joins the queue although that is full: see loans.c */
};

/* With `forced` it goes first. Otherwise it keeps its place if it has one. */
void blocked_join(struct blocked_submit *submit, struct blocked_line *line, bool forced);
/* Harmless if it does not wait. */
void blocked_leave(struct blocked_submit *submit);
/* Has the first try again, until one stays. `retry` submits, and leaves the line unless blocked. */
void blocked_retry(struct blocked_line *line, void (*retry)(struct blocked_submit *submit));
