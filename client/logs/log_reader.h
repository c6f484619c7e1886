/* Reading one job's output from the daemon. */
#pragma once

#include "client/link/rpc.h"
#include "client/sink.h"

struct follow {
    json_int_t id;
    json_int_t attempt; /* 0: the latest */
    json_int_t tail;    /* lines; UNBOUNDED for all */
    bool wait;          /* until the attempt is over */
    bool later_attempts;
    struct sink sink;

    bool begun; /* on this attempt */
    json_int_t start[STREAM_COUNT], offset[STREAM_COUNT];
    bool cut;    /* bytes were missing, and a message has said so */
    json_t *job; /* its record as of the last attempt's end, for the caller to release */
};

/* LINK_READY when all is written; LINK_NO_READER also when the sink fails. It can be called again
 * after any other event. */
enum link_event follow_job(struct link *link, struct follow *follow);
/* Its steps: the call for the next part, and writing that call's result, which says whether there
 * is more to ask for. */
struct call follow_call(const struct follow *follow);
bool follow_take(struct follow *follow, const json_t *part);
/* Says which bytes are missing from an attempt's `output` beyond the `start` offsets, if any. */
bool follow_report_cut(json_int_t id, const json_t *output, const json_int_t start[STREAM_COUNT]);
