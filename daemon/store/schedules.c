#include "daemon/store/schedules.h"

#include "daemon/store/notices.h"
#include "daemon/store/sql.h"

void store_schedules_load(struct store *store,
                          void (*visit)(void *context, const struct schedule_row *row),
                          void *context)
{
    sqlite3_stmt *rows = sql_prepare(store, "SELECT * FROM schedules ORDER BY id", "");
    while (sql_step(store, rows)) {
        struct schedule_row row = {.name = xstrdup(sql_text(rows, 0)),
                                   .pool = xstrdup(sql_text(rows, 1))};
        int64_t *const numbers[] = {
            &row.id,
            &row.uid,
            &row.from_file,
            &row.removed,
            &row.mode,
            &row.owed,
            &row.runs,
            &row.missed,
            &row.dealt_at,
            &row.due_at,
            &row.due_boot,
            &row.boot,
            &row.job,
            &row.last_job,
            &row.last_state,
            &row.last_finished_at,
            &row.stopped_job,
            &row.stopped_state,
            &row.last_started_at,
            &row.last_success_at,
        };
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            *numbers[i] = sqlite3_column_int64(rows, (int)i + 2);
        visit(context, &row);
    }
}

void store_schedule_save(struct store *store, const struct schedule_row *row)
{
    sql_write(store, "REPLACE INTO schedules VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
              "ttiiiiiiiiiiiiiiiiiiii", row->name, row->pool, row->id, row->uid, row->from_file,
              row->removed, row->mode, row->owed, row->runs, row->missed, row->dealt_at,
              row->due_at, row->due_boot, row->boot, row->job, row->last_job, row->last_state,
              row->last_finished_at, row->stopped_job, row->stopped_state, row->last_started_at,
              row->last_success_at);
}

void store_schedule_delete(struct store *store, int64_t id)
{
    sql_write(store, "DELETE FROM schedules WHERE id = ?", "i", id);
    sql_write(store, "DELETE FROM schedule_parts WHERE schedule = ?", "i", id);
    store_notices_forget(store, (struct subject){SUBJECT_SCHEDULE, id});
}

int64_t store_schedule_by_name(struct store *store, int64_t uid, const char *name)
{
    return sql_read(store, "SELECT id FROM schedules WHERE uid = ? AND name = ?", "it", uid, name);
}

int64_t store_schedule_after(struct store *store, int64_t uid, const char *name)
{
    return sql_read(
        store, "SELECT id FROM schedules WHERE (uid, name) > (?, ?) ORDER BY uid, name LIMIT 1",
        "it", uid, name);
}

int64_t store_schedule_count(struct store *store, int64_t uid)
{
    return sql_read(store, "SELECT count(*) FROM schedules WHERE uid = ?", "i", uid);
}

void store_schedule_get_part(struct store *store, int64_t id, enum definition_part part,
                             struct buffer *text)
{
    sql_read_bytes(store, text, "SELECT json FROM schedule_parts WHERE schedule = ? AND part = ?",
                   "ii", id, (int64_t)part);
}

void store_schedule_put_part(struct store *store, int64_t id, enum definition_part part,
                             const struct buffer *text)
{
    sql_write(store, "REPLACE INTO schedule_parts VALUES (?, ?, ?)", "iib", id, (int64_t)part,
              text);
}
