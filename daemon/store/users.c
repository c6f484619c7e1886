#include "daemon/store/users.h"

#include "daemon/store/sql.h"

void user_free(struct user *user)
{
    buffer_free(&user->name);
    buffer_free(&user->home);
    buffer_free(&user->groups);
}

bool store_user_load(struct store *store, int64_t uid, struct user *user)
{
    sqlite3_stmt *row =
        sql_prepare(store, "SELECT name, home, group_names FROM users WHERE uid = ?", "i", uid);
    if (!sql_step(store, row))
        return false;
    user->uid = uid;
    sql_bytes(row, 0, &user->name);
    sql_bytes(row, 1, &user->home);
    sql_bytes(row, 2, &user->groups);
    sqlite3_reset(row);
    return true;
}

int64_t store_user_by_name(struct store *store, const struct buffer *name)
{
    return sql_read(store, "SELECT uid FROM users WHERE name = ?", "b", name);
}

bool store_user_save(struct store *store, const struct user *user)
{
    return !sql_read(store,
                     "SELECT 1 FROM users WHERE uid = ? AND name = ? AND home = ? "
                     "AND group_names = ?",
                     "ibbb", user->uid, &user->name, &user->home, &user->groups) &&
           sql_write(store, "REPLACE INTO users VALUES (?, ?, ?, ?)", "ibbb", user->uid,
                     &user->name, &user->home, &user->groups);
}

int64_t store_last_job(struct store *store, int64_t uid)
{
    return sql_read(store, "SELECT value FROM meta WHERE name = 'last_job:' || ?", "i", uid);
}

void store_set_last_job(struct store *store, int64_t uid, int64_t id)
{
    sql_write(store, "REPLACE INTO meta VALUES ('last_job:' || ?, ?)", "ii", uid, id);
}
