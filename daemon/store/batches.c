#include "daemon/store/batches.h"

#include <stdio.h>
#include <sys/param.h>

#include "common/json.h"
#include "daemon/store/keyed_members.h"
#include "daemon/store/notices.h"
#include "daemon/store/sql.h"

#define TOTALS                                                                                     \
    "job_limit, halt, halting, keyed, first_job, last_job, watched, pruned,"                       \
    " first_pruned_unsuccessful, rate, last_start, asked_memory, peak_memory,"                     \
    " halt_percent, resumed_after, took_defaults, first_with_output,"                              \
    " had_failure, feeder, feeder_ticks, waiting,"                                                 \
    " queued, running, succeeded, failed, timed_out, cancelled, discarded, skipped, interrupted, " \
    "lost"
#define TOTAL_COUNT (20 + STATE_COUNT)

/* In the order of TOTALS. */
static int64_t *total(struct batch *batch, int index)
{
    int64_t *const members[] = {&batch->limit,
                                &batch->halt,
                                &batch->halting,
                                &batch->keyed,
                                &batch->first_job,
                                &batch->last_job,
                                &batch->watched,
                                &batch->pruned,
                                &batch->first_pruned_unsuccessful,
                                &batch->rate,
                                &batch->last_start,
                                &batch->asked_memory,
                                &batch->peak_memory,
                                &batch->halt_percent,
                                &batch->resumed_after,
                                &batch->took_defaults,
                                &batch->first_with_output,
                                &batch->had_failure,
                                &batch->feeder,
                                &batch->feeder_ticks};
    return index < (int)COUNT_OF(members) ? members[index]
                                          : &batch->counts[index - (int)COUNT_OF(members)];
}

static void write_back(struct store *store, struct cached_batch *cached)
{
    if (!cached->changed)
        return;
    cached->changed = false;
    sqlite3_stmt *row =
        sql_prepare(store,
                    "UPDATE batches SET (" TOTALS
                    ") = (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)"
                    " WHERE id = ?",
                    "");
    for (int i = 0; i < TOTAL_COUNT; i++)
        sql_bind_number(store, *total(&cached->batch, i));
    sql_bind_number(store, cached->batch.id);
    sql_change(store, row);
}

void batches_write_back(struct store *store)
{
    for (size_t i = 0; i < STORE_BATCHES; i++)
        write_back(store, &store->batches[i]);
}

static struct cached_batch *fetch(struct store *store, int64_t id)
{
    struct cached_batch *cached = &store->batches[id % STORE_BATCHES];
    if (!id || cached->batch.id == id)
        return id ? cached : NULL;
    write_back(store, cached);
    sqlite3_stmt *row =
        sql_prepare(store,
                    "SELECT uid, generation, created_at, name || ':' || generation, " TOTALS
                    " FROM batches WHERE id = ?",
                    "i", id);
    if (!sql_step(store, row))
        return NULL;
    struct batch *batch = &cached->batch;
    batch->id = id;
    batch->uid = sqlite3_column_int64(row, 0);
    batch->generation = sqlite3_column_int64(row, 1);
    batch->created_at = sqlite3_column_int64(row, 2);
    snprintf(batch->name, sizeof(batch->name), "%s", sql_text(row, 3));
    for (int i = 0; i < TOTAL_COUNT; i++)
        *total(batch, i) = sqlite3_column_int64(row, 4 + i);
    sqlite3_reset(row);
    return cached;
}

const struct batch *store_batch(struct store *store, int64_t id)
{
    const struct cached_batch *cached = fetch(store, id);
    return cached ? &cached->batch : NULL;
}

struct batch *store_batch_edit(struct store *store, int64_t id)
{
    struct cached_batch *cached = fetch(store, id);
    if (!cached)
        return NULL;
    sql_begin(store);
    cached->changed = true;
    return &cached->batch;
}

int64_t store_batch_find(struct store *store, int64_t uid, const char *name, int64_t generation)
{
    return sql_read(
        store,
        "SELECT id FROM batches WHERE uid = ? AND name = ? AND generation BETWEEN ? AND ?"
        " ORDER BY generation DESC LIMIT 1",
        "itii", uid, name, generation, generation ? generation : INT64_MAX);
}

int64_t store_batch_open(struct store *store, int64_t uid, const char *name, int64_t now)
{
    const int64_t added =
        sql_write(store,
                  "INSERT INTO batches (uid, name, created_at, generation) SELECT ?1, ?2, ?3,"
                  " coalesce(max(generation), 0) + 1 FROM batches WHERE uid = ?1 AND name = ?2",
                  "iti", uid, name, now);
    return added ? sqlite3_last_insert_rowid(store->db) : 0;
}

void store_batch_get_notices(struct store *store, int64_t id, struct notice_spec *spec)
{
    AUTO_BUFFER struct buffer text = {0};
    sql_read_bytes(store, &text, "SELECT notices FROM batches WHERE id = ?", "i", id);
    json_auto_t *object = text.length ? json_loadb(text.data, text.length, 0, NULL) : NULL;
    fields_read(object, &(struct field_target){&notice_fields, spec}, 1, &(struct error){0});
}

void store_batch_set_notices(struct store *store, int64_t id, const struct notice_spec *changes)
{
    struct notice_spec spec = {0};
    store_batch_get_notices(store, id, &spec);
    fields_overlay(&notice_fields, &spec, changes);
    json_auto_t *object = json_object();
    fields_write_given(&notice_fields, &spec, object);
    fields_free(&notice_fields, &spec);
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, object);
    sql_write(store, "UPDATE batches SET notices = ? WHERE id = ?", "bi", &text, id);
}

int64_t store_batch_next(struct store *store, int64_t uid, int64_t after)
{
    return sql_read(
        store, "SELECT id FROM batches WHERE id > ?2 AND (?1 < 0 OR +uid = ?1) ORDER BY id LIMIT 1",
        "ii", uid, after);
}

int64_t store_batch_next_halting(struct store *store, int64_t after)
{
    batches_write_back(store);
    return sql_read(store, "SELECT min(id) FROM batches WHERE id > ? AND halting", "i", after);
}

/* SQLite uses a partial index only for a query that repeats its condition. */
#define FIRST_MEMBER(index, state)                                                                 \
    "SELECT min(id) FROM jobs INDEXED BY " index " WHERE batch = ? AND batch > 0 AND state " state

static int64_t or_no_job(int64_t id)
{
    return id ? id : NO_JOB;
}

struct standing store_batch_standing(struct store *store, int64_t id)
{
    const struct batch *batch = store_batch(store, id);
    const int64_t pruned = batch ? batch->first_pruned_unsuccessful : 0;
    const int64_t unfinished = sql_read(store, FIRST_MEMBER("batch_unfinished", "< 3"), "i", id);
    const int64_t failed = sql_read(store, FIRST_MEMBER("batch_unsuccessful", "> 3"), "i", id);
    struct standing first_ids = {or_no_job(unfinished), MIN(or_no_job(pruned), or_no_job(failed)),
                                 batch ? batch->resumed_after : 0};
    if (batch && batch->keyed)
        store_keyed_lower_first_ids(store, id, &first_ids);
    return first_ids;
}

int64_t store_batch_next_unsuccessful(struct store *store, int64_t id, int64_t after)
{
    return sql_read(store, FIRST_MEMBER("batch_unsuccessful", "> 3") " AND id > ?", "ii", id,
                    after);
}

int64_t store_batch_count_unsuccessful(struct store *store, int64_t id, enum job_state state)
{
    return sql_read(store,
                    "SELECT count(*) FROM jobs INDEXED BY batch_unsuccessful"
                    " WHERE batch = ? AND batch > 0 AND state > 3 AND +state = ?",
                    "ii", id, (int64_t)state);
}

#define HAS_NO_JOB_LEFT                                                                            \
    " ifnull(pruned, 0) = ifnull(waiting + queued + running + succeeded + failed + timed_out"      \
    "   + cancelled + discarded + skipped + interrupted + lost, 0)"                                \
    " AND NOT EXISTS (SELECT 1 FROM edges WHERE parent = -batches.id)"                             \
    " AND NOT EXISTS (SELECT 1 FROM keyed_members AS member"                                       \
    "   WHERE batch = batches.id AND NOT member.pruned)"

static void empty_cache(struct store *store)
{
    batches_write_back(store);
    memset(store->batches, 0, sizeof(store->batches));
}

static bool drop(struct store *store, sqlite3_stmt *deletion)
{
    if (!sql_change(store, deletion))
        return false;
    sql_write(store, "DELETE FROM keyed_members WHERE batch NOT IN (SELECT id FROM batches)", "");
    store_notices_forget_batches(store);
    return true;
}

void store_batches_expire(struct store *store, int64_t before)
{
    empty_cache(store);
    drop(store,
         sql_prepare(store,
                     "DELETE FROM batches WHERE created_at < ? AND" HAS_NO_JOB_LEFT
                     " AND EXISTS (SELECT 1 FROM batches AS later WHERE later.uid = batches.uid"
                     "   AND later.name = batches.name AND later.generation > batches.generation)",
                     "i", before));
}

int64_t store_batch_count(struct store *store, int64_t uid)
{
    return sql_read(store, "SELECT count(*) FROM batches WHERE uid = ?", "i", uid);
}

int64_t store_batch_next_user(struct store *store, int64_t after)
{
    return sql_read(store, "SELECT ifnull(min(uid), -1) FROM batches WHERE uid > ?", "i", after);
}

/* The newest of all stays, or its id would be given out again. */
bool store_batches_drop_oldest(struct store *store, int64_t uid, int64_t count,
                               int64_t unused_before)
{
    empty_cache(store);
    return drop(store, sql_prepare(store,
                                   "DELETE FROM batches WHERE id IN (SELECT id FROM batches"
                                   " WHERE +uid = ? AND (pruned OR created_at < ?)"
                                   " AND id < (SELECT max(id) FROM batches) AND" HAS_NO_JOB_LEFT
                                   " ORDER BY id LIMIT ?)",
                                   "iii", uid, unused_before, count));
}
