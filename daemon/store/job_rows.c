/* Which member of a job is which column, and the statements that are made from that. A new job
 * field needs nothing here: see extra_fields.h. */
#include "common/hash.h"
#include "daemon/store/extra_fields.h"
#include "daemon/store/jobs.h"
#include "daemon/store/sql.h"

/* Few sets of columns change together. Past this many, an update writes all that can change. */
#define UPDATE_STATEMENTS 32

/* Which statements use a column, besides the insert, the rewrite and the load. */
enum column_use { FIXED = 0, CHANGES = 1, STARTUP = 2, ATTEMPT = 4, NEEDS = 8 };

struct column {
    const char *name;
    size_t offset;
    enum sql_type type;
    unsigned uses;
};

#define AT(member) offsetof(struct job, member)

static const struct column columns[] = {
    {"uid", AT(uid), SQL_NUMBER, STARTUP},
    {"pool", AT(spec.pool), SQL_TEXT, CHANGES | STARTUP},
    {"priority", AT(spec.priority), SQL_NUMBER, CHANGES | STARTUP},
    {"evictable", AT(evictable), SQL_NUMBER, CHANGES | STARTUP},
    {"due_at", AT(due_at), SQL_NUMBER, CHANGES | STARTUP},
    {"due_boot", AT(due_boot), SQL_NUMBER, CHANGES | STARTUP},
    {"boot", AT(boot), SQL_NUMBER, CHANGES | STARTUP},
    {"batch", AT(batch), SQL_NUMBER, CHANGES | STARTUP},
    {"held", AT(spec.hold), SQL_NUMBER, CHANGES | STARTUP},
    {"pending_edges", AT(pending_edges), SQL_NUMBER, CHANGES | STARTUP},
    {"broken_edges", AT(broken_edges), SQL_NUMBER, CHANGES | STARTUP},
    {"watched", AT(watched), SQL_NUMBER, FIXED},
    {"name", AT(spec.name), SQL_TEXT, NEEDS},
    {"attempt", AT(latest.number), SQL_NUMBER, CHANGES | ATTEMPT},
    {"state", AT(latest.state), SQL_NUMBER, CHANGES | ATTEMPT | STARTUP},
    {"reason", AT(latest.reason), SQL_BYTES, CHANGES | ATTEMPT},
    {"slot", AT(latest.slot), SQL_NUMBER, CHANGES | ATTEMPT},
    {"queued_at", AT(latest.queued_at), SQL_NUMBER, CHANGES | ATTEMPT},
    {"started_at", AT(latest.started_at), SQL_NUMBER, CHANGES | ATTEMPT},
    {"finished_at", AT(latest.finished_at), SQL_NUMBER, CHANGES | ATTEMPT},
    {"exit_code", AT(latest.exit_code), SQL_NUMBER, CHANGES | ATTEMPT},
    {"signal", AT(latest.signal), SQL_NUMBER, CHANGES | ATTEMPT},
    {"cpu_us", AT(latest.cpu_us), SQL_NUMBER, CHANGES | ATTEMPT},
    {"max_rss", AT(latest.max_rss_bytes), SQL_NUMBER, CHANGES | ATTEMPT},
    {"out_kept", AT(latest.streams[STREAM_STDOUT].kept), SQL_NUMBER, CHANGES | ATTEMPT},
    {"out_dropped", AT(latest.streams[STREAM_STDOUT].dropped), SQL_NUMBER, CHANGES | ATTEMPT},
    {"out_cut_at", AT(latest.streams[STREAM_STDOUT].cut_at), SQL_NUMBER, CHANGES | ATTEMPT},
    {"err_kept", AT(latest.streams[STREAM_STDERR].kept), SQL_NUMBER, CHANGES | ATTEMPT},
    {"err_dropped", AT(latest.streams[STREAM_STDERR].dropped), SQL_NUMBER, CHANGES | ATTEMPT},
    {"err_cut_at", AT(latest.streams[STREAM_STDERR].cut_at), SQL_NUMBER, CHANGES | ATTEMPT},
    {"backend_id", AT(latest.backend_id), SQL_NUMBER, CHANGES | ATTEMPT},
    {"node", AT(latest.node), SQL_BYTES, CHANGES | ATTEMPT},
    {"backend", AT(backend), SQL_NUMBER, CHANGES},
    {"serial", AT(serial), SQL_NUMBER, CHANGES},
    {"caller_pid", AT(caller_pid), SQL_NUMBER, CHANGES},
    {"caller_ticks", AT(caller_ticks), SQL_NUMBER, CHANGES},
    {"stop", AT(stop), SQL_NUMBER, CHANGES},
    {"retries_used", AT(retries_used), SQL_NUMBER, CHANGES},
    {"submitted_at", AT(submitted_at), SQL_NUMBER, FIXED},
    {"given", AT(spec.given), SQL_NUMBER, CHANGES | STARTUP},
    {"umask", AT(spec.umask), SQL_NUMBER, FIXED},
    {"merge_output", AT(spec.merge_output), SQL_NUMBER, FIXED},
    {"timeout", AT(spec.timeout), SQL_NUMBER, CHANGES | NEEDS},
    {"kill_grace", AT(spec.kill_grace), SQL_NUMBER, NEEDS},
    {"max_output", AT(spec.max_output), SQL_NUMBER, CHANGES},
    {"retries", AT(spec.retries), SQL_NUMBER, FIXED},
    {"retry_delay", AT(spec.retry_delay), SQL_NUMBER, FIXED},
    {"requeue", AT(spec.requeue), SQL_NUMBER, FIXED},
    {"base_env", AT(blobs.base_env), SQL_NUMBER, FIXED},
    {"env", AT(blobs.env), SQL_NUMBER, FIXED},
    {"stdin", AT(blobs.input), SQL_NUMBER, FIXED},
    {"run_as", AT(run_as), SQL_TEXT, FIXED},
    {"key", AT(spec.key), SQL_TEXT, FIXED},
    {"cwd", AT(spec.cwd), SQL_BYTES, FIXED},
    {"command", AT(spec.command), SQL_BYTES, FIXED},
    {"args", AT(spec.args), SQL_BYTES, FIXED},
    {"argv", AT(spec.argv), SQL_BYTES, FIXED},
    {"extra", AT(extra), SQL_BYTES, CHANGES},
    {"output", AT(latest.output), SQL_BYTES, CHANGES | ATTEMPT},
    {"cpus", AT(spec.cpus), SQL_NUMBER, CHANGES | NEEDS},
    {"memory", AT(spec.memory), SQL_NUMBER, CHANGES | NEEDS},
    {"gpus", AT(spec.gpus), SQL_NUMBER, CHANGES | NEEDS},
    {"uses", AT(spec.uses), SQL_BYTES, CHANGES | NEEDS},
    {"memory_least", AT(memory_least), SQL_NUMBER, CHANGES | NEEDS},
    {"reserved_memory", AT(latest.reserved_memory), SQL_NUMBER, CHANGES | ATTEMPT},
    {"peak_memory", AT(latest.peak_memory), SQL_NUMBER, CHANGES | ATTEMPT},
    {"cards", AT(latest.cards), SQL_TEXT, CHANGES | ATTEMPT},
    {"job_slot", AT(latest.job_slot), SQL_NUMBER, CHANGES | ATTEMPT},
    {"items", AT(spec.items), SQL_BYTES, FIXED},
    {"paused_at", AT(paused_at), SQL_NUMBER, CHANGES},
};

_Static_assert(COUNT_OF(columns) == JOB_COLUMNS, "set JOB_COLUMNS to the length of the table");
_Static_assert(JOB_ITEMS == 29,
               "`given` is stored by position, so new job fields go after JOB_ITEMS");

/* Indexes into the table. */
struct column_list {
    size_t count;
    uint8_t at[JOB_COLUMNS];
};

/* Its text is `head`, "name, " for each column and `tail`; then, unless it is a SELECT, "?, " for
 * each column and `values_tail`. */
struct statement {
    const char *head, *tail, *values_tail;
    unsigned uses; /* if the list is left empty, it gets the columns that have all of these */
    struct column_list list;
    struct buffer text;
};

static const char *text_of(struct statement *statement)
{
    struct column_list *list = &statement->list;
    struct buffer *text = &statement->text;
    if (text->length > 0)
        return text->data;
    if (list->count == 0)
        for (uint8_t i = 0; i < JOB_COLUMNS; i++)
            if ((columns[i].uses & statement->uses) == statement->uses)
                list->at[list->count++] = i;
    buffer_set_text(text, statement->head);
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(text, "%s, ", columns[list->at[i]].name);
    buffer_printf(text, "%s", statement->tail);
    for (size_t i = 0; statement->values_tail && i <= list->count; i++)
        buffer_printf(text, "%s", i < list->count ? "?, " : statement->values_tail);
    return text->data;
}

/* UNBOUNDED takes eight bytes of a row, and 0 takes none. */
static int64_t number_to_store(const struct job *job, const int64_t *member)
{
    return member == &job->spec.timeout && *member == UNBOUNDED ? 0 : *member;
}

/* Prepares the statement, and binds its columns and then the id. */
static sqlite3_stmt *bind_row(struct store *store, struct statement *statement,
                              const struct job *job)
{
    sqlite3_stmt *row = sql_prepare(store, text_of(statement), "");
    for (size_t i = 0; i < statement->list.count; i++) {
        const struct column *column = &columns[statement->list.at[i]];
        const void *member = (const char *)job + column->offset;
        if (column->type == SQL_NUMBER)
            sql_bind_number(store, number_to_store(job, member));
        else
            sql_bind_buffer(store, column->type, member);
    }
    sql_bind_number(store, job->id);
    return row;
}

/* Steps to the next row, and reads its columns and then the id. */
static bool read_row(struct store *store, const struct statement *statement, sqlite3_stmt *row,
                     struct job *job)
{
    if (!sql_step(store, row))
        return false;
    for (size_t i = 0; i < statement->list.count; i++) {
        const struct column *column = &columns[statement->list.at[i]];
        void *member = (char *)job + column->offset;
        if (column->type == SQL_NUMBER)
            *(int64_t *)member = sqlite3_column_int64(row, (int)i);
        else
            sql_bytes(row, (int)i, member);
    }
    job->id = sqlite3_column_int64(row, (int)statement->list.count);
    job->spec.timeout = job->spec.timeout ? job->spec.timeout : UNBOUNDED;
    if (job->latest.state >= 0 && job->latest.state < STATE_COUNT)
        return true;
    sqlite3_reset(row);
    return sql_check(store, SQLITE_CORRUPT);
}

/* Notes that the job's row is up to date, and returns the columns that were not. */
static struct column_list mark_stored(struct job *job)
{
    struct column_list changed = {0};
    for (uint8_t i = 0; i < JOB_COLUMNS; i++) {
        if (!(columns[i].uses & CHANGES))
            continue;
        const void *member = (const char *)job + columns[i].offset;
        const struct buffer *bytes = member;
        const uint64_t now = columns[i].type == SQL_NUMBER ? *(const uint64_t *)member
                                                           : hash_bytes(bytes->data, bytes->length);
        if (now != job->stored[i])
            changed.at[changed.count++] = i;
        job->stored[i] = now;
    }
    return changed;
}

static void write_whole(struct store *store, struct statement *statement, struct job *job)
{
    extra_fields_encode(&job->spec, FIRST_EXTRA_FIELD, &job->extra);
    sql_change(store, bind_row(store, statement, job));
    mark_stored(job);
    buffer_free(&job->extra);
    job_use_blobs(store, job->blobs, 1);
}

void store_job_insert(struct store *store, struct job *job)
{
    static struct statement insert = {"INSERT INTO jobs (", "id) VALUES (", "?)", .uses = FIXED};
    write_whole(store, &insert, job);
}

void store_job_rewrite(struct store *store, struct job *job, struct job_blobs before)
{
    static struct statement rewrite = {"UPDATE jobs SET (", "room) = (", "NULL) WHERE id = ?",
                                       .uses = FIXED};
    write_whole(store, &rewrite, job);
    job_use_blobs(store, before, -1);
}

static struct statement *update_statement(const struct column_list *changed)
{
    static struct statement updates[UPDATE_STATEMENTS + 1];
    size_t i = 0;
    while (i < UPDATE_STATEMENTS && updates[i].head &&
           (updates[i].list.count != changed->count ||
            memcmp(updates[i].list.at, changed->at, changed->count) != 0))
        i++;
    if (!updates[i].head)
        updates[i] =
            (struct statement){"UPDATE jobs SET (", "room) = (", "NULL) WHERE id = ?", CHANGES,
                               .list = i < UPDATE_STATEMENTS ? *changed : (struct column_list){0}};
    return &updates[i];
}

void store_job_update(struct store *store, struct job *job)
{
    extra_fields_encode(&job->spec, FIRST_EXTRA_FIELD, &job->extra);
    const struct column_list changed = mark_stored(job);
    if (changed.count > 0)
        sql_change(store, bind_row(store, update_statement(&changed), job));
    buffer_free(&job->extra);
}

bool store_job_load(struct store *store, int64_t id, struct job *job)
{
    static struct statement load = {"SELECT ", "id FROM jobs WHERE id = ?", .uses = FIXED};
    sqlite3_stmt *row = sql_prepare(store, text_of(&load), "i", id);
    bool loaded = read_row(store, &load, row, job);
    sqlite3_reset(row);
    if (loaded) {
        mark_stored(job);
        loaded = extra_fields_decode(&job->extra, FIRST_EXTRA_FIELD, &job->spec) ||
                 sql_check(store, SQLITE_CORRUPT);
    }
    buffer_free(&job->extra);
    return loaded;
}

void store_attempt_keep(struct store *store, const struct job *job)
{
    static struct statement keep = {"REPLACE INTO attempts (", "job) VALUES (", "?)",
                                    .uses = ATTEMPT};
    sql_change(store, bind_row(store, &keep, job));
}

bool store_attempt_load(struct store *store, int64_t job, int64_t number, struct attempt *attempt)
{
    static struct statement load = {"SELECT ", "job FROM attempts WHERE job = ? AND attempt = ?",
                                    .uses = ATTEMPT};
    struct job holder = {.latest = *attempt};
    sqlite3_stmt *row = sql_prepare(store, text_of(&load), "ii", job, number);
    const bool found = read_row(store, &load, row, &holder);
    sqlite3_reset(row);
    *attempt = holder.latest;
    return found;
}

/* Apart, so that a long queue of jobs with no needs loads quickly. */
static void load_needs(struct store *store, struct job *job)
{
    static struct statement load = {"SELECT ", "id FROM jobs WHERE id = ?", .uses = NEEDS};
    job->spec.cpus = job->spec.memory = job->spec.gpus = 0;
    buffer_clear(&job->spec.uses);
    if ((*job->spec.given >> JOB_CPUS) % (1 << (JOB_USES + 1 - JOB_CPUS)) == 0)
        return;
    sqlite3_stmt *row = sql_prepare(store, text_of(&load), "i", job->id);
    read_row(store, &load, row, job);
    sqlite3_reset(row);
}

void store_jobs_unfinished(struct store *store, void (*visit)(void *context, const struct job *job),
                           void *context)
{
    static struct statement load = {"SELECT ", "id FROM " SQL_BY_STAGE " > 0", .uses = STARTUP};
    AUTO_JOB struct job job = {0};
    sqlite3_stmt *row = sql_prepare(store, text_of(&load), "");
    while (read_row(store, &load, row, &job)) {
        load_needs(store, &job);
        visit(context, &job);
    }
}
