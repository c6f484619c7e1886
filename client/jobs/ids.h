/* A set of job ids, as an array of pages. A page is an array of [first, last] ranges in ascending
 * order, and is small enough for one request. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A zeroed cursor is before the first id. */
struct id_cursor {
    size_t page, range;
    json_int_t id; /* the last one given */
};

/* Adds an array of ids, which are above all those in `pages`. */
void ids_append(json_t *pages, const json_t *ids);
/* The next id; 0 if there is none, though more may be appended. */
json_int_t ids_next(const json_t *pages, struct id_cursor *cursor);
/* {first, last} for conn_keep(); NULL if there are no ids. */
json_t *ids_span(const json_t *pages);
json_int_t ids_count(const json_t *pages);
bool ids_include(const json_t *pages, json_int_t id);
/* A page from the `ids` of job.select. A lone id becomes a range too, so that a job that is pruned
 * meanwhile is no error. */
json_t *ids_as_ranges(const json_t *ids);
