#include "client/metrics/metrics.h"

void metric_head(struct buffer *out, const char *prefix, const char *name, const char *type,
                 const char *help)
{
    buffer_printf(out, "# HELP poold_%s%s %s\n# TYPE poold_%s%s %s\n", prefix, name, help, prefix,
                  name, type);
}

void metric_label(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, "%s%s=\"", out->data[out->length - 1] == '{' ? "" : ",", name);
    for (const char *at = value; *at; at++)
        buffer_printf(out, "%s%c", strchr("\\\"", *at) ? "\\" : "", *at);
    buffer_printf(out, "\"");
}

void metric_end(struct buffer *out, const json_t *value)
{
    if (json_is_null(value))
        buffer_printf(out, "} +Inf\n");
    else
        buffer_printf(out, "} %.15g\n", json_number_value(value));
}
