/* How jobs that have needs are measured and held to them: in a cgroup, or by sampling. */
#pragma once

/* Looks at what the machine and the engine's config allow. */
void enforcement_apply_config(void);
/* A worker could get no cgroup, so none is tried until the next reload. */
void enforcement_note_failure(const char *reason);

/* The name of the systemd scope for jobs' cgroups; NULL if they are sampled. */
const char *enforcement_scope(void);
/* Why they are sampled; NULL if they are not. */
const char *enforcement_obstacle(void);
