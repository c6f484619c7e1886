/* The daemon's side of every version of the worker's formats. Version 1 had plain structs. A worker
 * of that version is adopted, stopped and signalled like any other, but is never sent a job. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/worker/messages.h"
#include "daemon/worker/record.h"

/* A STOP, SIGNAL, ADJUST or ADOPT. */
struct control {
    uint16_t type;
    int32_t value;
    struct tree_timing timing;
};

/* To be freed. */
struct buffer codec_encode_control(uint16_t version, struct control control,
                                   const struct claim *claim);
/* Decodes the first message from a worker. Returns its size, 0 if it is not whole yet, or -1. */
ssize_t codec_decode_message(const struct buffer *bytes, struct record *message);
/* Decodes the contents of a record file. False if they are damaged. */
bool codec_decode_record(const struct buffer *bytes, struct record *record);
