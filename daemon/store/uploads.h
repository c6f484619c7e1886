/* Which job has which upload. engine/uploads.h describes the files. */
#pragma once

#include "daemon/store/store.h"

struct upload_row {
    int64_t job; /* 0 if no job has it */
    int64_t size;
    int64_t boot; /* 0 if it is kept; else it was never flushed, and holds only in this boot */
};

struct upload_row store_upload(struct store *store, const char *path);
void store_upload_add(struct store *store, const char *path, struct upload_row row);
void store_upload_remove(struct store *store, const char *path);
/* The next job after that id whose upload held only in another boot, or 0. */
int64_t store_upload_next_stale(struct store *store, int64_t boot, int64_t after);
