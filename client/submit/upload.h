/* Handing the daemon a job's stdin that is too large for a request. */
#pragma once

#include "client/submit/sender.h"

/* For the caller to give a `read` and a `source`. */
struct sender upload_sender(enum resend resend);
/* Points the sender at the start of a new upload. */
void upload_begin(struct sender *sender);
const char *upload_name(const struct sender *sender);

/* Sends `start` and the rest of stdin, and has the daemon keep them. Sets `name`, or exits. */
void upload_stdin(struct conn *conn, struct buffer *start, struct buffer *name);
