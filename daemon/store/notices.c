#include "daemon/store/notices.h"

#include "common/json.h"
#include "daemon/store/sql.h"

/* SQLite uses a partial index only for a query that repeats its condition. */
#define UNFINISHED "notices INDEXED BY notices_owed WHERE state < 2"

void notice_free(struct notice *notice)
{
    buffer_free(&notice->reason);
    buffer_free(&notice->run_as);
    buffer_free(&notice->variables);
    fields_free(&job_fields, &notice->spec);
}

void store_notice_add(struct store *store, const struct notice *notice)
{
    struct job_blobs blobs = {notice->blobs.base_env, notice->blobs.env, .input = 0};
    store_job_put_blobs(store, &notice->spec, &blobs);
    job_use_blobs(store, blobs, 1);
    json_auto_t *object = json_object();
    job_spec_write_part(&notice->spec, false, object);
    AUTO_BUFFER struct buffer spec = {0};
    json_append(&spec, object);
    sql_write(store,
              "DELETE FROM notices WHERE kind = ? AND subject = ? AND channel = ? AND state >= 2",
              "iii", notice->subject.kind, notice->subject.id, notice->channel);
    sql_write(store, "INSERT INTO notices VALUES (NULL,?,?,?,?,0,0,?,0,0,0,?,?,?,NULL,?,?,?)",
              "iiiiiiiibbb", notice->subject.kind, notice->subject.id, notice->uid, notice->channel,
              notice->due_at, blobs.base_env, blobs.env, blobs.input, &notice->run_as,
              &notice->variables, &spec);
}

bool store_notice_load(struct store *store, int64_t id, struct notice *notice)
{
    int64_t *const numbers[] = {&notice->id,        &notice->subject.kind, &notice->subject.id,
                                &notice->uid,       &notice->channel,      &notice->state,
                                &notice->tries,     &notice->due_at,       &notice->tried_at,
                                &notice->lane,      &notice->token,        &notice->blobs.base_env,
                                &notice->blobs.env, &notice->blobs.input};
    struct buffer *const texts[] = {&notice->reason, &notice->run_as, &notice->variables};
    sqlite3_stmt *row = sql_prepare(store, "SELECT * FROM notices WHERE id = ?", "i", id);
    if (!sql_step(store, row))
        return false;
    int column = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = sqlite3_column_int64(row, column++);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        sql_bytes(row, column++, texts[i]);
    sqlite3_reset(row);
    return (notice->state >= 0 && notice->state <= NOTICE_GIVEN_UP) ||
           sql_check(store, SQLITE_CORRUPT);
}

void store_notice_load_spec(struct store *store, struct notice *notice)
{
    AUTO_BUFFER struct buffer text = {0};
    sql_read_bytes(store, &text, "SELECT spec FROM notices WHERE id = ?", "i", notice->id);
    json_auto_t *object = json_loadb(buffer_text(&text), text.length, 0, NULL);
    if (!object || !fields_read(object, &(struct field_target){&job_fields, &notice->spec}, 1,
                                &(struct error){0}))
        sql_check(store, SQLITE_CORRUPT);
    blob_get(store, notice->blobs.base_env, &notice->spec.base_env);
    blob_get(store, notice->blobs.env, &notice->spec.env);
    blob_get(store, notice->blobs.input, &notice->spec.input);
}

static void delete_notice(struct store *store, int64_t id)
{
    sql_write(store, "DELETE FROM notices WHERE id = ?", "i", id);
}

void store_notice_update(struct store *store, const struct notice *notice)
{
    sql_write(store,
              "UPDATE notices SET (state, tries, due_at, tried_at, lane, token, reason) ="
              " (?,?,?,?,?,?,?) WHERE id = ?",
              "iiiiiibi", notice->state, notice->tries, notice->due_at, notice->tried_at,
              notice->lane, notice->token, &notice->reason, notice->id);
    if (notice->state < NOTICE_SENT)
        return;
    job_use_blobs(store, notice->blobs, -1);
    if (notice->subject.id)
        sql_write(store,
                  "UPDATE notices SET (base_env, env, stdin, variables, spec) ="
                  " (0, 0, 0, NULL, NULL) WHERE id = ?",
                  "i", notice->id);
    else
        delete_notice(store, notice->id);
}

void store_notices_withdraw(struct store *store, struct subject subject, int64_t tries)
{
    AUTO_NOTICE struct notice notice = {.id = INT64_MAX};
    while (store_notice_load(store, store_notice_of(store, subject, notice.id), &notice)) {
        if (notice.state == NOTICE_OWED && notice.tries <= tries) {
            job_use_blobs(store, notice.blobs, -1);
            delete_notice(store, notice.id);
        }
    }
}

void store_notices_forget(struct store *store, struct subject subject)
{
    sql_write(store, "DELETE FROM notices WHERE kind = ? AND subject = ? AND state >= 2", "ii",
              subject.kind, subject.id);
    sql_write(store, "UPDATE notices SET subject = 0 WHERE kind = ? AND subject = ?", "ii",
              subject.kind, subject.id);
}

void store_notices_forget_batches(struct store *store)
{
    struct subject batch = {SUBJECT_BATCH, 0};
    while ((batch.id = sql_read(store,
                                "SELECT min(subject) FROM notices WHERE kind = ? AND subject > ?"
                                " AND subject NOT IN (SELECT id FROM batches)",
                                "ii", batch.kind, batch.id)))
        store_notices_forget(store, batch);
}

int64_t store_notice_of(struct store *store, struct subject subject, int64_t before)
{
    return sql_read(store, "SELECT max(id) FROM notices WHERE kind = ? AND subject = ? AND id < ?",
                    "iii", subject.kind, subject.id, before);
}

int64_t store_notice_sending(struct store *store, int64_t after)
{
    return sql_read(store, "SELECT min(id) FROM " UNFINISHED " AND state = 1 AND id > ?", "i",
                    after);
}

int64_t store_notice_first_due(struct store *store, int64_t uid)
{
    return sql_read(
        store, "SELECT id FROM " UNFINISHED " AND state = 0 AND uid = ? ORDER BY due_at LIMIT 1",
        "i", uid);
}

int64_t store_notices_next_user(struct store *store, int64_t after)
{
    return sql_read(store,
                    "SELECT uid + 1 FROM " UNFINISHED
                    " AND state = 0 AND uid > ? ORDER BY uid LIMIT 1",
                    "i", after) -
           1;
}

struct notice_counts store_notices_count(struct store *store)
{
    return (struct notice_counts){
        sql_read(store, "SELECT count(*) FROM " UNFINISHED, ""),
        sql_read(store, "SELECT count(*) FROM " UNFINISHED " AND tries > 0", "")};
}
