#include "daemon/store/receipts.h"

#include "daemon/store/sql.h"

void store_receipt_put(struct store *store, const struct receipt_key *key, int64_t now,
                       const char *result)
{
    sql_change(store, sql_prepare(store, "REPLACE INTO receipts VALUES (?, ?, ?, ?, ?)", "tiiit",
                                  key->client, key->seq, key->uid, now, result));
}

bool store_receipt_get(struct store *store, const struct receipt_key *key, struct buffer *result)
{
    sqlite3_stmt *row =
        sql_prepare(store, "SELECT result FROM receipts WHERE client = ? AND seq = ? AND uid = ?",
                    "tii", key->client, key->seq, key->uid);
    const bool found = sql_step(store, row);
    if (found)
        sql_bytes(row, 0, result);
    sql_finish(row);
    return found;
}
