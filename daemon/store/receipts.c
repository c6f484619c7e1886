#include "daemon/store/receipts.h"

#include "daemon/store/sql.h"

#define RECEIPT_LIFE (3600L * 1000)
#define SWEEP_EVERY 64

/* Deletes the expired ones among the next 256 receipts, wrapping around at the end. That is more
 * than were added since the last sweep, so the table stays bounded with no timer. */
static void sweep(struct store *store, int64_t now)
{
    AUTO_BUFFER struct buffer from = store->receipts_swept;
    store->receipts_swept = (struct buffer){0};
    sql_read_bytes(
        store, &store->receipts_swept,
        "SELECT client FROM receipts WHERE client > ? ORDER BY client LIMIT 1 OFFSET 256", "t",
        buffer_text(&from));
    /* Any blob sorts after all text. */
    sql_write(store,
              "DELETE FROM receipts WHERE client > ? AND client <= ifnull(?, x'') AND at < ?",
              "tti", buffer_text(&from), store->receipts_swept.data, now - RECEIPT_LIFE);
}

void store_receipt_put(struct store *store, const struct receipt_key *key, int64_t now,
                       const char *result)
{
    sql_write(store, "REPLACE INTO receipts VALUES (?, ?, ?, ?, ?)", "tiiit", key->client, key->seq,
              key->uid, now, result);
    if (++store->receipts_put % SWEEP_EVERY == 0)
        sweep(store, now);
}

bool store_receipt_get(struct store *store, const struct receipt_key *key, struct buffer *result)
{
    return sql_read_bytes(store, result,
                          "SELECT result FROM receipts WHERE client = ? AND seq = ? AND uid = ?",
                          "tii", key->client, key->seq, key->uid);
}
