/* Memory that a caller fills with its job's output, and that job.append copies to the log. So the
 * daemon checks every write, and never holds a descriptor that a client has made. */
#pragma once

#include "daemon/api/connection.h"

/* Gives the connection new memory for the log's stream. Returns its descriptor, or -1. */
int shared_memory_open(struct connection *connection, struct log_name name);
void shared_memory_free(struct connection *connection, enum stream stream);
