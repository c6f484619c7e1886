/* The daemon's side of every version of the worker's formats. Version 1 had plain structs. A worker
 * of that version is adopted, stopped and signalled like any other, but is never sent a job. */
#pragma once

#include "daemon/worker/messages.h"
#include "daemon/worker/record.h"

#define V1_VERSION 1

/* Appends the request, in the version that its header names. */
void codec_encode_request(const struct request *request, struct buffer *out);
/* Decodes the first message from a worker. Returns its size, 0 if it is not whole yet, or -1. */
ssize_t codec_decode_message(const struct buffer *bytes, struct record *message);
/* Decodes the contents of a record file. False if they are damaged. */
bool codec_decode_record(const struct buffer *bytes, struct record *record);
