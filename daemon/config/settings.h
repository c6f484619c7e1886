/* What a config file says, once it is validated. */
#pragma once

#include "common/pool_fields.h"
#include "common/schedule_fields.h"
#include "daemon/core/schedule.h"

enum sync_mode { SYNC_ALWAYS, SYNC_PERIODIC };

struct daemon_settings {
    uint64_t given;
    int64_t sync;
    int64_t stop_grace;
    int64_t retain, retain_jobs, retain_size; /* may be UNBOUNDED */
    int64_t max_jobs_per_user, max_batches_per_user;
    int64_t log_jobs;
    int64_t start_ahead;
    int64_t cgroups;
};

/* What is not given is as the machine has it. */
enum { RESOURCES_CPUS, RESOURCES_MEMORY, RESOURCES_GPUS };
struct resource_settings {
    uint64_t given;
    int64_t cpus, memory, gpus;
    struct buffer gpu_ids; /* words; empty if `gpus` is only a count */
    struct buffer named;   /* NAME=COUNT words */
};

struct pool_config {
    char *name;
    struct pool_settings settings; /* resolved; `given` marks what the file says */
};

struct schedule_config {
    char *name, *file;
    struct schedule_spec timing;
    struct schedule_rules rules;
    struct job_spec job;
};

struct config {
    struct daemon_settings daemon;
    struct resource_settings resources;
    struct pool_config *pools; /* in the file's order, `default` among them */
    size_t pool_count;
    struct schedule_config *schedules;
    size_t schedule_count;
};
