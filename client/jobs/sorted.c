#include "client/jobs/sorted.h"

#include <stdlib.h>

#include "client/io/json.h"
#include "client/view/job_columns.h"

enum { PAGE_JOBS = 1000 };

struct key {
    const struct job_column *column;
    int sign;
};

/* A record is kept as text, which is far smaller than its objects. */
struct row {
    json_t *values;
    char *record;
    size_t place;
};

struct sorting {
    struct key *keys;
    size_t key_count;
    struct row *rows;
    size_t count, capacity;
};

/* Numbers come before text, as an exit code before a signal. */
static int compare_values(const json_t *a, const json_t *b)
{
    if (json_is_string(a) && json_is_string(b))
        return strcmp(json_string_value(a), json_string_value(b));
    if (json_is_number(a) != json_is_number(b))
        return json_is_number(a) ? -1 : 1;
    const double left = json_number_value(a) + json_is_true(a);
    const double right = json_number_value(b) + json_is_true(b);
    return (left > right) - (left < right);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct row *a = left, *b = right;
    for (size_t i = 0; i < sorting->key_count; i++) {
        const json_t *first = json_array_get(a->values, i), *second = json_array_get(b->values, i);
        const int order = json_is_null(first) || json_is_null(second)
                              ? json_is_null(first) - json_is_null(second)
                              : sorting->keys[i].sign * compare_values(first, second);
        if (order)
            return order;
    }
    return (a->place > b->place) - (a->place < b->place);
}

/* Bytes that are not UTF-8 are compared as they are shown. */
static json_t *comparable(const struct job_column *column, const json_t *job)
{
    json_auto_t *value = job_column_value(column, job);
    if (json_is_object(value)) {
        AUTO_BUFFER struct buffer bytes = json_to_buffer(value);
        return json_sentence(buffer_text(&bytes));
    }
    return value ? json_incref(value) : json_null();
}

static void add_row(struct sorting *sorting, const json_t *job)
{
    if (sorting->count == sorting->capacity)
        sorting->rows = xreallocarray(sorting->rows, sorting->capacity = 2 * sorting->capacity + 64,
                                      sizeof *sorting->rows);
    AUTO_BUFFER struct buffer record = {0};
    json_t *values = json_array();
    for (size_t i = 0; i < sorting->key_count; i++)
        json_array_append_new(values, comparable(sorting->keys[i].column, job));
    json_append(&record, job);
    sorting->rows[sorting->count] = (struct row){values, xstrdup(record.data), sorting->count};
    sorting->count++;
}

void sorted_visit(struct conn *conn, json_t *selector, const struct buffer *keys,
                  void (*visit)(void *context, const json_t *jobs), void *context)
{
    AUTO_FREE struct key *columns = xcalloc(buffer_count_words(keys) + 1, sizeof *columns);
    struct sorting sorting = {.keys = columns};
    WORDS_FOREACH (key, keys)
        columns[sorting.key_count++] =
            (struct key){job_column_find(key + (*key == '-')), *key == '-' ? -1 : 1};
    for (json_t *page = NULL; rpc_next_page(conn, "job.list", selector, &page);)
        ARRAY_FOREACH (job, json_object_get(page, "jobs"))
            add_row(&sorting, job);
    if (sorting.rows)
        qsort_r(sorting.rows, sorting.count, sizeof *sorting.rows, compare_rows, &sorting);
    json_auto_t *jobs = json_array();
    for (size_t i = 0; i < sorting.count; i++) {
        json_array_append_new(jobs, json_loads(sorting.rows[i].record, 0, NULL));
        json_decref(sorting.rows[i].values);
        free(sorting.rows[i].record);
        if (json_array_size(jobs) < PAGE_JOBS && i + 1 < sorting.count)
            continue;
        visit(context, jobs);
        json_array_clear(jobs);
    }
    free(sorting.rows);
}
