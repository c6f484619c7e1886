/* Which member of a job is which column, and the statements that are made from that. */
#include "common/hash.h"
#include "daemon/store/jobs.h"
#include "daemon/store/sql.h"

/* Updates come in few kinds. Past this many, one writes every column that can change. */
#define UPDATE_SHAPES 32

/* Which statements use a column, besides the insert and the load. */
enum column_use { FIXED = 0, CHANGES = 1, BRIEF = 2, ATTEMPT = 4 };

struct column {
    const char *name;
    size_t offset;
    enum sql_type type;
    unsigned uses;
};

#define AT(member) offsetof(struct job, member)

static const struct column columns[] = {
    {"uid", AT(uid), SQL_NUMBER, BRIEF},
    {"pool", AT(spec.pool), SQL_TEXT, CHANGES | BRIEF},
    {"priority", AT(spec.priority), SQL_NUMBER, CHANGES | BRIEF},
    {"evictable", AT(evictable), SQL_NUMBER, CHANGES | BRIEF},
    {"due_at", AT(due_at), SQL_NUMBER, CHANGES | BRIEF},
    {"due_boot", AT(due_boot), SQL_NUMBER, CHANGES | BRIEF},
    {"boot", AT(boot), SQL_NUMBER, CHANGES | BRIEF},
    {"batch", AT(batch), SQL_NUMBER, BRIEF},
    {"held", AT(spec.hold), SQL_NUMBER, CHANGES | BRIEF},
    {"pending_edges", AT(pending_edges), SQL_NUMBER, CHANGES | BRIEF},
    {"broken_edges", AT(broken_edges), SQL_NUMBER, CHANGES | BRIEF},
    {"watched", AT(watched), SQL_NUMBER, FIXED},
    {"name", AT(spec.name), SQL_TEXT, FIXED},
    {"attempt", AT(latest.number), SQL_NUMBER, CHANGES | ATTEMPT},
    {"state", AT(latest.state), SQL_NUMBER, CHANGES | ATTEMPT | BRIEF},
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
    {"given", AT(spec.given), SQL_NUMBER, FIXED},
    {"umask", AT(spec.umask), SQL_NUMBER, FIXED},
    {"merge_output", AT(spec.merge_output), SQL_NUMBER, FIXED},
    {"timeout", AT(spec.timeout), SQL_NUMBER, FIXED},
    {"kill_grace", AT(spec.kill_grace), SQL_NUMBER, FIXED},
    {"max_output", AT(spec.max_output), SQL_NUMBER, FIXED},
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
};

_Static_assert(COUNT_OF(columns) <= JOB_COLUMNS_MOST, "a bit and a mark for each column");

/* A statement over the columns that have all of `uses`. Its first parameter or result is the id. */
struct shape {
    unsigned uses;
    const char *before_names, *after_names;
    const char *after_values; /* NULL if it takes no values */
    struct buffer text;
    uint64_t left_out; /* a bit for each column */
};

static bool in_shape(const struct shape *shape, const struct column *column)
{
    return (column->uses & shape->uses) == shape->uses &&
           !(shape->left_out >> (column - columns) & 1);
}

static void list_columns(struct shape *shape, bool values)
{
    int position = 1;
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        if (!in_shape(shape, column))
            continue;
        buffer_printf(&shape->text, "%s", position++ > 1 ? ", " : "");
        if (values)
            buffer_printf(&shape->text, "?%d", position);
        else
            buffer_printf(&shape->text, "%s", column->name);
    }
}

static const char *shape_text(struct shape *shape)
{
    if (shape->text.length == 0) {
        buffer_printf(&shape->text, "%s", shape->before_names);
        list_columns(shape, false);
        buffer_printf(&shape->text, "%s", shape->after_names);
        if (shape->after_values) {
            list_columns(shape, true);
            buffer_printf(&shape->text, "%s", shape->after_values);
        }
    }
    return shape->text.data;
}

static struct sql_value value_of(const struct column *column, const struct job *job)
{
    const void *member = (const char *)job + column->offset;
    const struct buffer *bytes = member;
    if (column->type == SQL_NUMBER)
        return (struct sql_value){SQL_NUMBER, .number = *(const int64_t *)member};
    return (struct sql_value){bytes->length ? column->type : SQL_NULL, 0, bytes->data,
                              bytes->length};
}

static void write_row(struct store *store, struct shape *shape, const struct job *job)
{
    sqlite3_stmt *row = sql_prepare(store, shape_text(shape), "i", job->id);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (in_shape(shape, &columns[i]))
            sql_bind(store, value_of(&columns[i], job));
    sql_change(store, row);
}

static bool read_row(struct store *store, const struct shape *shape, sqlite3_stmt *row,
                     struct job *job)
{
    if (!sql_step(store, row))
        return false;
    job->id = sqlite3_column_int64(row, 0);
    int position = 0;
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        void *member = (char *)job + column->offset;
        if (in_shape(shape, column) && column->type == SQL_NUMBER)
            *(int64_t *)member = sqlite3_column_int64(row, ++position);
        else if (in_shape(shape, column))
            sql_bytes(row, ++position, member);
    }
    if (job->latest.state >= 0 && job->latest.state < STATE_COUNT)
        return true;
    sql_finish(row);
    return sql_check(store, SQLITE_CORRUPT);
}

/* Notes the job as it now stands, and returns a bit for each column that has not changed. */
static uint64_t mark_stored(struct job *job)
{
    uint64_t same = 0;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (!(columns[i].uses & CHANGES))
            continue;
        const void *member = (const char *)job + columns[i].offset;
        const struct buffer *bytes = member;
        const uint64_t mark = columns[i].type == SQL_NUMBER
                                  ? *(const uint64_t *)member
                                  : hash_bytes(bytes->data, bytes->length);
        same |= (uint64_t)(mark == job->stored[i]) << i;
        job->stored[i] = mark;
    }
    return same;
}

void store_job_insert(struct store *store, struct job *job)
{
    static struct shape insert = {FIXED, "INSERT INTO jobs (id, ", ") VALUES (?1, ", ")",
                                  .left_out = 0};
    write_row(store, &insert, job);
    mark_stored(job);
    job_use_blobs(store, job, 1);
}

static struct shape *update_shape(uint64_t left_out)
{
    static struct shape shapes[UPDATE_SHAPES + 1];
    size_t i = 0;
    while (i < UPDATE_SHAPES && shapes[i].uses && shapes[i].left_out != left_out)
        i++;
    if (!shapes[i].uses)
        shapes[i] = (struct shape){CHANGES, "UPDATE jobs SET room = NULL, (", ") = (",
                                   ") WHERE id = ?1", .left_out = i < UPDATE_SHAPES ? left_out : 0};
    return &shapes[i];
}

void store_job_update(struct store *store, struct job *job)
{
    const struct shape changed = {.uses = CHANGES, .left_out = mark_stored(job)};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (in_shape(&changed, &columns[i])) {
            write_row(store, update_shape(changed.left_out), job);
            return;
        }
    }
}

bool store_job_load(struct store *store, int64_t id, struct job *job)
{
    static struct shape load = {FIXED, "SELECT id, ", " FROM jobs WHERE id = ?", NULL,
                                .left_out = 0};
    sqlite3_stmt *row = sql_prepare(store, shape_text(&load), "i", id);
    const bool found = read_row(store, &load, row, job);
    sql_finish(row);
    mark_stored(job);
    return found;
}

void store_attempt_keep(struct store *store, const struct job *job)
{
    static struct shape keep = {ATTEMPT, "REPLACE INTO attempts (job, ", ") VALUES (?1, ", ")",
                                .left_out = 0};
    write_row(store, &keep, job);
}

bool store_attempt_load(struct store *store, int64_t job, int64_t number, struct attempt *attempt)
{
    static struct shape load = {ATTEMPT, "SELECT job, ",
                                " FROM attempts WHERE job = ? AND attempt = ?", NULL,
                                .left_out = 0};
    struct job holder = {.latest = *attempt};
    sqlite3_stmt *row = sql_prepare(store, shape_text(&load), "ii", job, number);
    const bool found = read_row(store, &load, row, &holder);
    sql_finish(row);
    *attempt = holder.latest;
    return found;
}

void store_jobs_unfinished(struct store *store, void (*visit)(void *context, const struct job *job),
                           void *context)
{
    static struct shape brief = {BRIEF, "SELECT id, ", " FROM " SQL_BY_STAGE " > 0", NULL,
                                 .left_out = 0};
    AUTO_JOB struct job job = {0};
    sqlite3_stmt *row = sql_prepare(store, shape_text(&brief), "");
    while (read_row(store, &brief, row, &job))
        visit(context, &job);
}
