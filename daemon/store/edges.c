#include "daemon/store/edges.h"

#include <stdlib.h>

#include "daemon/store/batches.h"
#include "daemon/store/sql.h"

#define SELECT_EDGES "SELECT parent, child, any_end, status FROM edges WHERE "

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

static void add_to_batch(struct store *store, const struct edge *edge)
{
    sql_write(store, "INSERT INTO edges VALUES (?, ?, ?, ?)", "iiii", edge->parent,
              (int64_t)edge->any, (int64_t)edge->status, edge->child);
    struct batch *batch = store_batch_edit(store, -edge->parent);
    if (batch)
        batch->watched = true;
}

/* Edges like `first`, to each job from its parent up to `last`. OR FAIL spares SQLite a journal
 * for the statement: any failure rolls the whole turn back. */
static void add_to_jobs(struct store *store, const struct edge *first, int64_t last)
{
    sql_write(
        store, "INSERT OR FAIL INTO edges SELECT id, ?, ?, ? FROM jobs WHERE id BETWEEN ? AND ?",
        "iiiii", (int64_t)first->any, (int64_t)first->status, first->child, first->parent, last);
    sql_write(store, "UPDATE OR FAIL jobs SET watched = 1 WHERE id BETWEEN ? AND ? AND NOT watched",
              "ii", first->parent, last);
}

static bool continues(const struct edge *edge, const struct edge *next)
{
    return edge->parent > 0 && next->parent == edge->parent + 1 && next->any == edge->any &&
           next->status == edge->status;
}

/* A range of ids goes in one statement, as all of a job's edges are stored within one turn. */
void store_edges_add(struct store *store, const struct edge_list *edges)
{
    for (size_t first = 0, last = 0; first < edges->count; first = ++last) {
        while (last + 1 < edges->count && continues(&edges->items[last], &edges->items[last + 1]))
            last++;
        if (edges->items[first].parent < 0)
            add_to_batch(store, &edges->items[first]);
        else
            add_to_jobs(store, &edges->items[first], edges->items[last].parent);
    }
}

void store_edge_set(struct store *store, const struct edge *edge, enum edge_status status)
{
    sql_write(store,
              "UPDATE edges SET status = ? WHERE parent = ? AND any_end = ? "
              "AND status = ? AND child = ?",
              "iiiii", (int64_t)status, edge->parent, (int64_t)edge->any, (int64_t)edge->status,
              edge->child);
}

static void collect(struct store *store, sqlite3_stmt *row, size_t most, struct edge_list *list)
{
    while (list->count < most && sql_step(store, row))
        edge_list_add(list, (struct edge){sqlite3_column_int64(row, 0),
                                          sqlite3_column_int64(row, 1), sqlite3_column_int(row, 2),
                                          (enum edge_status)sqlite3_column_int(row, 3)});
    sqlite3_reset(row);
}

void store_edges_from(struct store *store, const struct edge *pattern, struct child_span span,
                      size_t most, struct edge_list *list)
{
    static const char query[] = SELECT_EDGES
        "parent = ? AND any_end = ? AND status = ? AND child > ? AND child <= ? ORDER BY child";
    if (span.above < span.up_to)
        collect(store,
                sql_prepare(store, query, "iiiii", pattern->parent, (int64_t)pattern->any,
                            (int64_t)pattern->status, span.above, span.up_to),
                most, list);
}

void store_edges_to(struct store *store, int64_t child, unsigned statuses, size_t most,
                    struct edge_list *list)
{
    static const char query[] = SELECT_EDGES "child = ? AND (? >> status) & 1 ORDER BY parent";
    collect(store, sql_prepare(store, query, "ii", child, (int64_t)statuses), most, list);
}

int64_t store_last_unfinished_child(struct store *store, int64_t parent)
{
    return sql_read(store,
                    "SELECT max(child) FROM edges CROSS JOIN jobs ON id = child"
                    " WHERE parent = ? AND state < 3",
                    "i", parent);
}

void store_unsettled_add(struct store *store, int64_t parent)
{
    sql_write(store, "INSERT OR IGNORE INTO unsettled VALUES (?)", "i", parent);
}

void store_unsettled_remove(struct store *store, int64_t parent)
{
    sql_write(store, "DELETE FROM unsettled WHERE parent = ?", "i", parent);
}

int64_t store_unsettled_first(struct store *store)
{
    return sql_read(store, "SELECT min(parent) FROM unsettled", "");
}
