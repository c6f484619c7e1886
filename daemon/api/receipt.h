/* The `client` and `seq` of a request that may be resent. */
#pragma once

#include "daemon/api/call.h"

struct receipt {
    uint64_t given;
    struct buffer client;
    int64_t seq;
};

extern const struct field_table receipt_fields;

bool receipt_check(const struct receipt *receipt, struct error *error);
/* The result that the first sending got, if there was one. */
bool receipt_recall(const struct call *call, const struct receipt *receipt, struct buffer *result);
void receipt_keep(const struct call *call, const struct receipt *receipt,
                  const struct buffer *result);
