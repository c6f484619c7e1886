#include "daemon/store/items.h"

#include "daemon/store/sql.h"

void store_items_keep(struct store *store, const struct job *pruned)
{
    if (pruned->batch && pruned->spec.items.length && job_state(pruned) == STATE_SUCCEEDED)
        sql_write(store, "REPLACE INTO pruned_items VALUES (?, ?, ?)", "iib", pruned->batch,
                  pruned->id, &pruned->spec.items);
}

void store_items_visit(struct store *store, int64_t batch, int64_t first, int64_t last,
                       bool (*visit)(void *context, int64_t job, const struct buffer *items),
                       void *context)
{
    AUTO_BUFFER struct buffer items = {0};
    sqlite3_stmt *row = sql_prepare(
        store,
        "SELECT id, items FROM jobs WHERE id BETWEEN ?2 AND ?3 AND +batch = ?1 AND +state <= ?4"
        " UNION ALL SELECT job, items FROM pruned_items WHERE batch = ?1 AND job BETWEEN ?2 AND ?3"
        " ORDER BY 1",
        "iiii", batch, first, last, (int64_t)STATE_SUCCEEDED);
    for (bool more = true; more && sql_step(store, row);) {
        sql_bytes(row, 1, &items);
        more = visit(context, sqlite3_column_int64(row, 0), &items);
    }
    sqlite3_reset(row);
}

/* It goes from batch to batch by the index, and reads none of the rows between. */
static int64_t first_orphaned_batch(struct store *store)
{
    return sql_read(store,
                    "WITH RECURSIVE kept (batch) AS (SELECT min(batch) FROM pruned_items UNION ALL"
                    "  SELECT (SELECT min(batch) FROM pruned_items WHERE batch > kept.batch)"
                    "  FROM kept WHERE batch IS NOT NULL)"
                    " SELECT batch FROM kept WHERE batch NOT IN (SELECT id FROM batches) LIMIT 1",
                    "");
}

bool store_items_expire(struct store *store)
{
    const int64_t batch = first_orphaned_batch(store);
    return batch && sql_write(store,
                              "DELETE FROM pruned_items WHERE batch = ?1 AND job IN"
                              " (SELECT job FROM pruned_items WHERE batch = ?1 LIMIT 1024)",
                              "i", batch) > 0;
}
