/* The limits that users can meet. docs/limits.md lists them. */
#pragma once

#define LIMIT_REQUEST_BYTES (4 << 20)
#define LIMIT_REQUEST_VALUES 500000
#define LIMIT_STDIN_BYTES (1 << 20)
#define LIMIT_UPLOADS 64 /* of one connection, that no job has yet */
#define LIMIT_CONFIG_BYTES (1 << 20)
#define LIMIT_CONFIG_DEPTH 32
#define LIMIT_CONFIG_EXPANDED_BYTES (32 << 20)
#define LIMIT_CONFIG_FILES 1000 /* in poold.d */
#define LIMIT_POOLS 1024
#define LIMIT_WORKERS 4096
#define LIMIT_SCHEDULES 10000
#define LIMIT_SCHEDULES_OF_USER 1000    /* other than the daemon's owner */
#define LIMIT_KILL_GRACE_OF_USER 300000 /* likewise; a pool's default may be more */
#define LIMIT_FORECAST 1000
#define LIMIT_UNFINISHED_JOBS 10000000
#define LIMIT_DEPENDENCIES 100000
#define LIMIT_BULK_JOBS 1000
#define LIMIT_ITEM_BYTES ((128 << 10) - 1) /* what execve() takes in one argument */
#define LIMIT_SOURCE_BYTES (1 << 30)       /* of a source of `map` that is held in memory */
#define LIMIT_MAP_JOB_BYTES (2 << 20)
#define LIMIT_LINE_PLACEHOLDERS 1000
#define LIMIT_JOB_FILE_BYTES (1 << 30)
#define LIMIT_RETRIES 1000000
#define LIMIT_NAME_BYTES 64
#define LIMIT_LABEL_BYTES 1024
#define LIMIT_LIST_BYTES 4096 /* of `mail`, or `env_file` */
#define LIMIT_ENV_FILE_BYTES (1 << 20)
#define LIMIT_CRONTAB_BYTES (1 << 20)
#define LIMIT_ID_RANGES 100000
#define LIMIT_PRUNED_RUNS 10000
#define LIMIT_LOAN_DEPTH 10000
#define LIMIT_NOTICE_MS 60000 /* for one try */
#define LIMIT_NOTICE_TRIES 30
#define LIMIT_NOTICE_OUTPUT_BYTES (64 << 10)
#define LIMIT_ATTACHED 16                  /* clients of one job's terminal */
#define LIMIT_TERMINAL_LAG_BYTES (1 << 20) /* how far one of them may fall behind */
#define LIMIT_MATCHED_BYTES (16 << 10)     /* of a command, for a selector's `match` */
#define LIMIT_GPUS 64
#define LIMIT_NAMED_RESOURCES 100
#define LIMIT_USES 8 /* named resources of one job */
#define LIMIT_SHARES 1000
#define LIMIT_USAGE_NAMES_AN_HOUR 100 /* of one user's pruned jobs */
#define LIMIT_USAGE_NAMES 10000       /* in one report */
#define LIMIT_USAGE_DAYS 400
#define LIMIT_RESOURCE_COUNT 1000000000

/* A connection is not read while this much of its replies is unread. */
#define LIMIT_UNREAD_BYTES (8 << 20)
/* With this much unread, a reader of events misses the next ones. */
#define LIMIT_EVENT_BYTES (4 << 20)
/* For each user: connections, all the memory that they hold, and the part for waiting calls. */
#define LIMIT_CONNECTIONS 4096
#define LIMIT_USER_BYTES (64 << 20)
#define LIMIT_WAITING_BYTES (32 << 20)
/* The memory of one job.share or upload.share, which is given only while its user holds less than
 * the second. */
#define LIMIT_SHARED_BYTES (1 << 20)
#define LIMIT_SHARING_USER_BYTES (32 << 20)

/* What is kept of the end of a stream that passed max_output. */
#define OUTPUT_TAIL_BYTES (64 << 10)
