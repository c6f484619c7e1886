/* Prometheus's text format, and what is measured in it. */
#pragma once

#include <jansson.h>

#include "client/rpc/conn.h"
#include "common/buffer.h"

struct metric {
    const char *name, *key, *help;
};

/* The lines before the samples of poold_PREFIXNAME. */
void metric_head(struct buffer *out, const char *prefix, const char *name, const char *type,
                 const char *help);
/* Appends name="value". The value is from the daemon, which has escaped control characters. */
void metric_label(struct buffer *out, const char *name, const char *value);
/* Closes the labels and the line. null is +Inf. */
void metric_end(struct buffer *out, const json_t *value);

void metrics_of_daemon(struct buffer *out, struct conn *conn);
void metrics_of_schedules(struct buffer *out, struct conn *conn);
/* From the results of pool.list and pool.stats. */
void metrics_of_pools(struct buffer *out, const json_t *pools, const json_t *stats);
