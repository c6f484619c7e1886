/* The `meta` table: named numbers and texts. */
#include "daemon/store/sql.h"

void store_meta_text(struct store *store, const char *name, struct buffer *text)
{
    sql_read_bytes(store, text, "SELECT value FROM meta WHERE name = ?", "t", name);
}

void store_set_meta_text(struct store *store, const char *name, const char *text)
{
    sql_write(store, "REPLACE INTO meta VALUES (?, ?)", "tt", name, text);
}

int64_t store_meta(struct store *store, const char *name)
{
    return sql_read(store, "SELECT value FROM meta WHERE name = ?", "t", name);
}

void store_set_meta(struct store *store, const char *name, int64_t value)
{
    sql_write(store, "REPLACE INTO meta VALUES (?, ?)", "ti", name, value);
}
