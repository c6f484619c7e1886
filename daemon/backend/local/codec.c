#include "daemon/backend/local/codec.h"

/* The layouts of version 1. Its numbers for types, stages and endings are the same as today's, and
 * its outcome is the first bytes of today's. */
#define V1_VERSION 1
#define V1_OUTCOME_BYTES 600
_Static_assert(offsetof(struct outcome, reason[511]) == V1_OUTCOME_BYTES - 1, "it may only grow");

struct v1_header {
    uint16_t version, type;
    int32_t value; /* STOP: the ending. SIGNAL: its number. HELLO: the worker's pid */
    int64_t job, attempt;
};

struct v1_message {
    struct v1_header header;
    char outcome[V1_OUTCOME_BYTES];
};

struct v1_record {
    uint32_t version, stage;
    int64_t job, attempt;
    int32_t worker, leader;
    uint64_t leader_ticks;
    char outcome[V1_OUTCOME_BYTES];
};

struct buffer codec_encode_control(uint16_t version, struct control control,
                                   const struct claim *claim)
{
    const struct v1_header old = {V1_VERSION, control.type, control.value, claim->job,
                                  claim->attempt};
    struct buffer out = {0};

    if (version != V1_VERSION && control.type != MESSAGE_ADOPT)
        return wire_encode_new(&request_format,
                               &(struct request){{version, old.type, 0, old.job, old.attempt},
                                                 .value = old.value,
                                                 .timing = control.timing});
    buffer_append(&out, &old, sizeof old);
    return out;
}

static bool decode(const struct buffer *bytes, struct record *record)
{
    return wire_decode(&record_format, bytes, record) && record->outcome.output_length >= 0 &&
           record->outcome.output_length <= SHORT_OUTPUT_BYTES;
}

ssize_t codec_decode_message(const struct buffer *bytes, struct record *message)
{
    const struct wire_header header = wire_peek(bytes);
    struct v1_message old;
    const size_t size = header.version == V1_VERSION ? sizeof old : wire_size(bytes);

    if (bytes->length < size)
        return 0;
    if (header.version != V1_VERSION)
        return decode(bytes, message) ? (ssize_t)size : -1;
    memcpy(&old, bytes->data, sizeof old);
    *message = (struct record){header, .worker = old.header.value};
    memcpy(&message->outcome, old.outcome, sizeof old.outcome - 1);
    return (ssize_t)size;
}

bool codec_decode_record(const struct buffer *bytes, struct record *record)
{
    struct v1_record old = {0};
    uint64_t checksum;

    memcpy(&old, bytes->data, MIN(bytes->length, sizeof old));
    const size_t size = old.version == V1_VERSION ? sizeof old : wire_size(bytes);
    if (bytes->length < size + sizeof checksum)
        return false;
    memcpy(&checksum, bytes->data + size, sizeof checksum);
    if (checksum != hash_bytes(bytes->data, size))
        return false;
    if (old.version != V1_VERSION)
        return decode(bytes, record);
    *record = (struct record){.header = {V1_VERSION, .job = old.job, .attempt = old.attempt},
                              .stage = old.stage,
                              .worker = old.worker,
                              .leader = old.leader,
                              .leader_ticks = old.leader_ticks};
    memcpy(&record->outcome, old.outcome, sizeof old.outcome - 1);
    return true;
}
