#include "daemon/api/receipt.h"

#include "common/clock.h"
#include "daemon/store/receipts.h"

enum { RECEIPT_CLIENT, RECEIPT_SEQ };

static const struct field fields[] = {
    [RECEIPT_CLIENT] = {"client", FIELD_LABEL, .offset = offsetof(struct receipt, client)},
    [RECEIPT_SEQ] = {"seq", FIELD_INT, .offset = offsetof(struct receipt, seq)},
};

const struct field_table receipt_fields = FIELD_TABLE(fields);

bool receipt_check(const struct receipt *receipt, struct error *error)
{
    return field_given(receipt, RECEIPT_CLIENT) == field_given(receipt, RECEIPT_SEQ) ||
           error_set(error, ERROR_INVALID, "client and seq go together");
}

bool receipt_recall(const struct call *call, const struct receipt *receipt, struct buffer *result)
{
    const struct receipt_key key = {receipt->client.data, receipt->seq, call->uid};
    return key.client && store_receipt_get(engine->store, &key, result);
}

void receipt_keep(const struct call *call, const struct receipt *receipt,
                  const struct buffer *result)
{
    const struct receipt_key key = {receipt->client.data, receipt->seq, call->uid};
    if (key.client)
        store_receipt_put(engine->store, &key, clock_wall_ms(), result->data);
}
