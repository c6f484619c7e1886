#include "daemon/store/edges.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/store/batches.h"
#include "daemon/store/sql.h"

#define SELECT_EDGES "SELECT parent, child, any_end, status FROM edges WHERE "
#define UNLINKED_A_ROW 512

/* An edge in a row of `unlinked`. */
struct __attribute__((packed)) packed_edge {
    uint64_t parent; /* little-endian */
    uint8_t any, status;
};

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

/* A range of ids goes in one statement. */
void store_edges_add(struct store *store, const struct edge *edges, size_t count)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && continues(&edges[last], &edges[last + 1]))
            last++;
        if (edges[first].parent < 0)
            add_to_batch(store, &edges[first]);
        else
            add_to_jobs(store, &edges[first], edges[last].parent);
    }
}

int64_t store_edges_remove(struct store *store, int64_t child, int64_t most)
{
    store->has_deleted = true;
    return sql_write(store,
                     "DELETE FROM edges WHERE child = ?1 AND parent <= ifnull((SELECT parent FROM"
                     " edges WHERE child = ?1 ORDER BY parent LIMIT 1 OFFSET ?2 - 1), ?1)",
                     "ii", child, most);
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

/* Appends those of a row of `unlinked` that have one of the statuses. */
static void unpack(sqlite3_stmt *row, unsigned statuses, size_t most, struct edge_list *list)
{
    const int64_t child = sqlite3_column_int64(row, 0);
    const struct packed_edge *packed = sqlite3_column_blob(row, 1);
    const size_t count = (size_t)sqlite3_column_bytes(row, 1) / sizeof(*packed);
    for (size_t i = 0; i < count && list->count < most; i++)
        if (packed[i].status < EDGE_STATUS_COUNT && statuses >> packed[i].status & 1)
            edge_list_add(list, (struct edge){(int64_t)le64toh(packed[i].parent), child,
                                              packed[i].any, packed[i].status});
}

/* Edges are linked in order of parent, so the unlinked ones come last. */
void store_edges_to(struct store *store, int64_t child, unsigned statuses, size_t most,
                    struct edge_list *list)
{
    static const char query[] = SELECT_EDGES "child = ? AND (? >> status) & 1 ORDER BY parent";
    collect(store, sql_prepare(store, query, "ii", child, (int64_t)statuses), most, list);
    sqlite3_stmt *row = sql_prepare(
        store, "SELECT child, edges FROM unlinked WHERE child = ? ORDER BY first_parent", "i",
        child);
    while (list->count < most && sql_step(store, row))
        unpack(row, statuses, most, list);
    sqlite3_reset(row);
}

void store_edges_unsettled(struct store *store, int64_t child, size_t most, struct edge_list *list)
{
    static const char query[] = SELECT_EDGES "child = ? AND +parent IN unsettled";
    collect(store, sql_prepare(store, query, "i", child), most, list);
}

int64_t store_first_pruned_parent(struct store *store, int64_t child, enum edge_status status)
{
    return sql_read(store,
                    "SELECT parent FROM edges WHERE child = ? AND parent > 0 AND status = ?"
                    " AND +parent NOT IN (SELECT id FROM jobs) ORDER BY parent",
                    "ii", child, (int64_t)status);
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

void store_unlinked_add(struct store *store, const struct edge *edges, size_t count)
{
    for (size_t first = 0; first < count; first += UNLINKED_A_ROW) {
        AUTO_BUFFER struct buffer row = {0};
        for (size_t i = first; i < MIN(count, first + UNLINKED_A_ROW); i++) {
            const struct packed_edge packed = {htole64((uint64_t)edges[i].parent), edges[i].any,
                                               (uint8_t)edges[i].status};
            buffer_append(&row, &packed, sizeof(packed));
        }
        sql_write(store, "INSERT INTO unlinked VALUES (?, ?, ?)", "iib", edges[first].child,
                  edges[first].parent, &row);
    }
}

bool store_unlinked_take(struct store *store, struct edge_list *list)
{
    sqlite3_stmt *row = sql_prepare(
        store, "SELECT child, edges FROM unlinked ORDER BY child, first_parent LIMIT 1", "");
    if (sql_step(store, row))
        unpack(row, ~0U, SIZE_MAX, list);
    sqlite3_reset(row);
    return list->count > 0 &&
           sql_write(store, "DELETE FROM unlinked WHERE child = ? AND first_parent = ?", "ii",
                     list->items[0].child, list->items[0].parent);
}

bool store_unlinked_has(struct store *store, int64_t child)
{
    return sql_read(store, "SELECT 1 FROM unlinked WHERE child = ?", "i", child);
}

void store_edge_removal_begin(struct store *store, int64_t child)
{
    sql_write(store, "INSERT INTO edge_removals VALUES (?)", "i", child);
}

void store_edge_removal_end(struct store *store, int64_t child)
{
    sql_write(store, "DELETE FROM edge_removals WHERE child = ?", "i", child);
}

int64_t store_edge_removal_first(struct store *store)
{
    return sql_read(store, "SELECT min(child) FROM edge_removals", "");
}
