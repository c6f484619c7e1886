/* Reading one job's output from the daemon. */
#pragma once

#include "client/logs/log_writer.h"
#include "client/rpc/rpc.h"

struct log_reader {
    json_int_t id;
    json_int_t attempt; /* 0: the latest */
    json_int_t tail;    /* lines; UNBOUNDED for all */
    bool wait;          /* until the attempt is over */
    bool later_attempts;
    struct log_writer writer;

    bool begun;  /* on this attempt */
    bool behind; /* much is waiting, so the next call asks for the log files */
    json_int_t start[STREAM_COUNT], offset[STREAM_COUNT];
    bool cut;    /* bytes were missing, and a message has said so */
    json_t *job; /* its record as of the last attempt's end, for the caller to release */
};

/* CONN_READY when all is written; CONN_NO_READER also when the writer fails. It can be called again
 * after any other event. */
enum conn_event log_reader_run(struct conn *conn, struct log_reader *reader);
/* Before the first call, with the record of a final job: large output then comes by its files
 * alone. */
void log_reader_expect(struct log_reader *reader, const json_t *job);
/* The two steps of log_reader_run(): make the call for the next part, and write what it brings. The
 * second returns whether there is more to ask for. */
struct call log_reader_call(const struct log_reader *reader);
bool log_reader_take(struct log_reader *reader, const struct call *call);
/* Says which bytes are missing from an attempt's `output` beyond the `start` offsets, if any. */
bool log_report_cut(json_int_t id, const json_t *output, const json_int_t start[STREAM_COUNT]);
