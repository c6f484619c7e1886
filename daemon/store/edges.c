#include "daemon/store/edges.h"

#include <stdlib.h>

#include "daemon/store/sql.h"

void edge_list_add(struct edge_list *list, struct edge edge)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity * 2 + 4;
        list->items = xreallocarray(list->items, list->capacity, sizeof(edge));
    }
    list->items[list->count++] = edge;
}

void edge_list_free(struct edge_list *list)
{
    free(list->items);
    *list = (struct edge_list){0};
}

void store_edge_add(struct store *store, const struct edge *edge)
{
    sql_change(store,
               sql_prepare(store, "INSERT INTO edges VALUES (?, ?, ?, ?)", "iiii", edge->parent,
                           (int64_t)edge->any, (int64_t)edge->status, edge->child));
    struct batch *batch = edge->parent < 0 ? store_batch_edit(store, -edge->parent) : NULL;
    if (batch)
        batch->watched = true;
    else
        sql_change(store,
                   sql_prepare(store, "UPDATE jobs SET watched = 1 WHERE id = ? AND NOT watched",
                               "i", edge->parent));
}

void store_edge_set(struct store *store, const struct edge *edge, enum edge_status status)
{
    sql_change(store, sql_prepare(store,
                                  "UPDATE edges SET status = ? WHERE parent = ? AND any_end = ? "
                                  "AND status = ? AND child = ?",
                                  "iiiii", (int64_t)status, edge->parent, (int64_t)edge->any,
                                  (int64_t)edge->status, edge->child));
}

static void collect(struct store *store, sqlite3_stmt *row, size_t most, struct edge_list *list)
{
    while (list->count < most && sql_step(store, row))
        edge_list_add(list, (struct edge){sqlite3_column_int64(row, 0),
                                          sqlite3_column_int64(row, 1), sqlite3_column_int(row, 2),
                                          (enum edge_status)sqlite3_column_int(row, 3)});
    sql_finish(row);
}

void store_edges_from(struct store *store, const struct edge *pattern, struct child_span span,
                      size_t most, struct edge_list *list)
{
    if (span.above < span.up_to)
        collect(store,
                sql_prepare(store,
                            "SELECT parent, child, any_end, status FROM edges"
                            " WHERE parent = ? AND any_end = ? AND status = ? AND child > ? AND "
                            "child <= ? ORDER BY child",
                            "iiiii", pattern->parent, (int64_t)pattern->any,
                            (int64_t)pattern->status, span.above, span.up_to),
                most, list);
}

void store_edges_to(struct store *store, int64_t child, unsigned statuses, size_t most,
                    struct edge_list *list)
{
    collect(store,
            sql_prepare(store,
                        "SELECT parent, child, any_end, status FROM edges WHERE child = ? AND (? "
                        ">> status) & 1 ORDER BY parent",
                        "ii", child, (int64_t)statuses),
            most, list);
}

int64_t store_last_unfinished_child(struct store *store, int64_t parent)
{
    return sql_number(store, sql_prepare(store,
                                         "SELECT max(child) FROM edges CROSS JOIN jobs ON id = "
                                         "child WHERE parent = ? AND state < 3",
                                         "i", parent));
}

void store_unsettled_add(struct store *store, int64_t parent)
{
    sql_change(store,
               sql_prepare(store, "INSERT OR IGNORE INTO unsettled VALUES (?)", "i", parent));
}

void store_unsettled_remove(struct store *store, int64_t parent)
{
    sql_change(store, sql_prepare(store, "DELETE FROM unsettled WHERE parent = ?", "i", parent));
}

int64_t store_unsettled_first(struct store *store)
{
    return sql_number(store, sql_prepare(store, "SELECT min(parent) FROM unsettled", ""));
}
