/* Reading a method's parameters. */
#pragma once

#include "daemon/api/call.h"

/* For a method that has one table. */
bool params_read(const json_t *params, const struct field *fields, size_t count, void *record,
                 struct error *error);
#define PARAMS_READ(params, fields, record, error)                                                 \
    params_read(params, fields, COUNT_OF(fields), record, error)

/* The record of a table with one row, which PARAM() makes. */
struct param {
    uint64_t given;
    union {
        struct buffer text;
        int64_t number;
    };
};
#define PARAM(name, type, ...)                                                                     \
    (&(const struct field){name, type, .offset = offsetof(struct param, text), __VA_ARGS__})

/* For a method whose one parameter is a text. */
bool params_read_text(const json_t *params, const struct field *field, struct buffer *text,
                      struct error *error);

/* The row for the `id` of a job. */
#define JOB_ID_FIELD(type)                                                                         \
    {                                                                                              \
        "id", FIELD_INT, offsetof(type, id), .required = true                                      \
    }
/* Loads a job that the caller named. */
bool params_load_job(const struct call *call, int64_t id, struct job *job, struct error *error);
/* For a method whose one parameter is `id`. */
bool params_read_job(const struct call *call, const json_t *params, struct job *job,
                     struct error *error);
/* For a method whose one parameter is `batch`. Returns its id, or 0. */
int64_t params_read_batch(const struct call *call, const json_t *params, struct error *error);
