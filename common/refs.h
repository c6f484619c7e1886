/* How a job names those it depends on. */
#pragma once

#include <stdint.h>

enum ref_kind {
    REF_IDS,   /* 7, or 9-12 */
    REF_BATCH, /* @NAME */
    REF_INDEX, /* #3: a job of the same bulk request */
    REF_NAME,  /* anything else: a job of the same file, which the client resolves */
};

struct ref {
    enum ref_kind kind;
    int64_t first, last; /* for ids, and an index */
    const char *name;    /* points into the word */
};

struct ref ref_parse(const char *word);
