/* A statement's parameters, as they are bound and as they are journaled. */
#pragma once

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

#define SQL_VALUES_MAX UINT8_MAX

/* The numbers are stored, in the journal. */
enum sql_type { SQL_NULL, SQL_NUMBER, SQL_TEXT, SQL_BYTES };

struct sql_value {
    enum sql_type type;
    int64_t number;
    const char *data; /* borrowed until the statement has run */
    size_t length;
};

/* A statement with its parameters. */
struct sql_binding {
    const char *text;
    sqlite3_stmt *statement;
    uint8_t number, count;
    struct sql_value values[SQL_VALUES_MAX];
};
