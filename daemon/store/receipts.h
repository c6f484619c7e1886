/* The results of recent submits, so that one that is resent makes no second job. */
#pragma once

#include "daemon/store/store.h"

struct receipt_key {
    const char *client;
    int64_t seq, uid;
};

void store_receipt_put(struct store *store, const struct receipt_key *key, int64_t now,
                       const char *result);
bool store_receipt_get(struct store *store, const struct receipt_key *key, struct buffer *result);
