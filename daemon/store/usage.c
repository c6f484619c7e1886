#include "daemon/store/usage.h"

#include <sys/param.h>

#include "common/limits.h"
#include "common/units.h"
#include "daemon/store/sql.h"

#define HOUR (INT64_C(3600) * 1000)

/* `own` is the table that has the attempt. */
#define ATTEMPTS(own, is_latest)                                                                   \
    "SELECT uid, pool, coalesce(name, (SELECT name FROM batches WHERE id = batch), ''), "          \
    "gpus, " is_latest ", " own ".state, " own ".queued_at, " own ".started_at, " own              \
    ".finished_at, " own ".cpu_us, ifnull(nullif(" own ".reserved_memory, 0), max(ifnull(" own     \
    ".peak_memory, 0), " own ".max_rss, 0))"
enum { UID, POOL, NAME, GPUS, IS_LATEST, STATE, QUEUED_AT, STARTED_AT, FINISHED_AT, CPU, MEMORY };

static struct usage_entry entry_of_attempt(sqlite3_stmt *row, int64_t now)
{
    const int64_t queued_at = sqlite3_column_int64(row, QUEUED_AT);
    const int64_t started_at = sqlite3_column_int64(row, STARTED_AT);
    const enum job_state state = (enum job_state)sqlite3_column_int(row, STATE);
    const int64_t end = state == STATE_RUNNING ? now : sqlite3_column_int64(row, FINISHED_AT);
    const int64_t run = started_at ? MAX(end - started_at, 0) : 0;
    const bool is_latest = sqlite3_column_int(row, IS_LATEST);
    return (struct usage_entry){
        end,
        end,
        sqlite3_column_int64(row, UID),
        sql_text(row, POOL),
        sql_text(row, NAME),
        {
            [TALLY_JOBS] = is_latest,
            [TALLY_FAILURES] = is_latest && state_is_retried(state),
            [TALLY_WAIT] = queued_at ? MAX(started_at - queued_at, 0) : 0,
            [TALLY_RUN] = run,
            [TALLY_CPU] = (MAX(sqlite3_column_int64(row, CPU), 0) + 500) / 1000,
            [TALLY_GPU] = run * sqlite3_column_int64(row, GPUS) / AMOUNT_ONE,
            [TALLY_MEMORY] = run * (sqlite3_column_int64(row, MEMORY) >> 20),
        }};
}

void store_usage_of_jobs(struct store *store, struct id_range jobs, int64_t now,
                         usage_visitor *visit, void *context)
{
    /* clang-format off */
    sqlite3_stmt *row = sql_prepare(
        store,
        ATTEMPTS("jobs", "1") " FROM jobs NOT INDEXED WHERE id BETWEEN ?1 AND ?2 AND state >= 2"
        " UNION ALL " ATTEMPTS("past", "0")
        " FROM attempts AS past CROSS JOIN jobs ON id = job WHERE job BETWEEN ?1 AND ?2",
        "ii", jobs.first, jobs.last);
    /* clang-format on */
    while (sql_step(store, row)) {
        const struct usage_entry entry = entry_of_attempt(row, now);
        visit(context, &entry);
    }
}

int64_t store_usage_next_job(struct store *store, int64_t from)
{
    return sql_read(store, "SELECT min(id) FROM jobs WHERE id >= ?", "i", from);
}

int64_t store_usage_of_pruned(struct store *store, int64_t from, usage_visitor *visit,
                              void *context)
{
    sqlite3_stmt *row =
        sql_prepare(store,
                    "SELECT id, first_end, last_end, uid, pool, name, jobs, failures, wait, run,"
                    " cpu, gpu, memory FROM pruned_usage WHERE id >= ? ORDER BY id LIMIT 256",
                    "i", from);
    int64_t next = 0;
    while (sql_step(store, row)) {
        struct usage_entry entry = {sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                                    sqlite3_column_int64(row, 3), sql_text(row, 4),
                                    .name = sql_text(row, 5)};
        for (int tally = 0; tally < TALLY_COUNT; tally++)
            entry.tallies[tally] = sqlite3_column_int64(row, 6 + tally);
        visit(context, &entry);
        next = sqlite3_column_int64(row, 0) + 1;
    }
    return next;
}

static int64_t find_or_add_row(struct store *store, const struct usage_entry *entry,
                               const char *name)
{
    const int64_t hour = entry->last_end / HOUR * HOUR;
    const int64_t id = sql_read(
        store, "SELECT id FROM pruned_usage WHERE hour = ? AND uid = ? AND pool = ? AND name = ?",
        "iitt", hour, entry->uid, entry->pool, name);
    if (id)
        return id;
    if (*name && sql_read(store, "SELECT count(*) FROM pruned_usage WHERE hour = ? AND uid = ?",
                          "ii", hour, entry->uid) >= LIMIT_USAGE_NAMES_AN_HOUR)
        return find_or_add_row(store, entry, "");
    sql_write(store,
              "INSERT INTO pruned_usage VALUES (NULL, ?, ?, ?, ?, ?, 0, 0, 0, 0, 0, 0, 0, 0)",
              "iitti", hour, entry->uid, entry->pool, name, entry->first_end);
    return sqlite3_last_insert_rowid(store->db);
}

int64_t store_usage_keep(struct store *store, const struct usage_entry *entry)
{
    const int64_t id = find_or_add_row(store, entry, entry->name);
    sqlite3_stmt *row = sql_prepare(
        store,
        "UPDATE pruned_usage SET first_end = min(first_end, ?), last_end = max(last_end, ?),"
        " jobs = jobs + ?, failures = failures + ?, wait = wait + ?, run = run + ?, cpu = cpu + ?,"
        " gpu = gpu + ?, memory = memory + ? WHERE id = ?",
        "ii", entry->first_end, entry->last_end);
    for (int tally = 0; tally < TALLY_COUNT; tally++)
        sql_bind_number(store, entry->tallies[tally]);
    sql_bind_number(store, id);
    sql_change(store, row);
    return id;
}

bool store_usage_expire(struct store *store, int64_t before)
{
    const int64_t oldest = sql_read(store, "SELECT min(hour) FROM pruned_usage", "");
    return oldest && oldest < before &&
           sql_write(store, "DELETE FROM pruned_usage WHERE hour = ?", "i", oldest) > 0;
}
