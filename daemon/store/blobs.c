/* Environments and stdin, which many jobs share. */
#include "common/hash.h"
#include "daemon/store/sql.h"

static void write_uses(struct store *store, struct blob_delta *delta)
{
    if (delta->change)
        sql_write(store, "UPDATE blobs SET uses = uses + ? WHERE id = ?", "ii", delta->change,
                  delta->id);
    if (delta->change < 0)
        sql_write(store, "DELETE FROM blobs WHERE id = ? AND uses = 0", "i", delta->id);
    *delta = (struct blob_delta){0};
}

/* Releases are written first. One that came later could delete the blob before its new use counts.
 */
int64_t blob_put(struct store *store, const struct buffer *data)
{
    if (data->length == 0)
        return 0;
    for (size_t i = 0; i < STORE_BLOB_DELTAS; i++)
        if (store->blob_deltas[i].change < 0)
            write_uses(store, &store->blob_deltas[i]);
    const int64_t hash = (int64_t)hash_bytes(data->data, data->length);
    const int64_t id =
        sql_read(store, "SELECT id FROM blobs WHERE hash = ? AND data = ?", "ib", hash, data);
    if (id)
        return id;
    sql_write(store, "INSERT INTO blobs VALUES (NULL, ?, 0, ?)", "ib", hash, data);
    return sqlite3_last_insert_rowid(store->db);
}

void blob_get(struct store *store, int64_t id, struct buffer *out)
{
    if (id)
        sql_read_bytes(store, out, "SELECT data FROM blobs WHERE id = ?", "i", id);
}

void blob_use(struct store *store, int64_t id, int64_t change)
{
    if (!id)
        return;
    struct blob_delta *delta = &store->blob_deltas[id % STORE_BLOB_DELTAS];
    if (delta->id != id)
        write_uses(store, delta);
    delta->id = id;
    delta->change += change;
}

void blob_write_uses(struct store *store)
{
    for (size_t i = 0; i < STORE_BLOB_DELTAS; i++)
        write_uses(store, &store->blob_deltas[i]);
}
