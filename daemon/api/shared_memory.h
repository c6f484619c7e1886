/* Memory that a client fills, and that job.append or upload.append copies to a file. So the daemon
 * checks every write, and never holds a descriptor that a client has made. */
#pragma once

#include "common/limits.h"
#include "daemon/api/call.h"

/* Gives the connection new memory for that area, and replies with it. */
bool shared_memory_reply(struct call *call, size_t area);
void shared_memory_free(struct connection *connection, size_t area);

/* What both methods take, besides the name of their file. */
struct append_params {
    uint64_t given;
    int64_t offset, shared;
    struct buffer data;
};

extern const struct field_table append_fields;

struct part {
    const char *data;
    size_t length;
};

/* Finds the bytes to append: in the parameters, or in that area. */
bool shared_memory_find_part(const struct connection *connection, size_t area,
                             const struct append_params *params, struct part *part,
                             struct error *error);
/* The result of either method. */
bool shared_memory_reply_offset(struct call *call, const struct append_params *params,
                                struct part part);
