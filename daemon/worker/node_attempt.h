/* Runs the attempt of one folder in the spool, on a Slurm node. */
#pragma once

#include "daemon/worker/connection.h"

struct node {
    int termination; /* a signalfd for TERM, as in struct connection */
    int signals;     /* one for those that are passed on to the job */
    int timer;
    int either; /* readable when one of the last two is */
    int64_t beat, beaten_at;
    bool is_reused;
    int warning; /* the last of those, or 0. It is how Slurm says that the end is near */
};

/* Appends the line `started`, with which a job or an allocation begins its report. */
void node_report_start(const char *folder);
/* `last` says that the worker takes no other job. */
bool node_report_done(const char *folder, bool last);
/* Touches the report, if `beat` has passed since it last did. */
void node_show_life(struct node *node, const char *folder);

/* Unless someone else has its claim; *outcome is then untouched. False if the worker is to end. */
bool node_attempt_run(struct node *node, const char *folder, struct outcome *outcome);
