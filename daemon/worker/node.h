/* The worker as a Slurm job: it runs what its folder in the spool gives it (spool.h). */
#pragma once

/* Returns the exit code, which for a single job is that job's, so that Slurm's record agrees. */
int node_run(char *const arguments[3]);
