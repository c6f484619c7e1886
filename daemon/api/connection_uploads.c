#include "daemon/api/connection_uploads.h"

#include "daemon/engine/uploads.h"

/* Drops the names of those that a job has taken, and returns how many are left. */
static size_t forget_taken(struct connection *connection)
{
    AUTO_BUFFER struct buffer names = connection->uploads;
    size_t count = 0;
    connection->uploads = (struct buffer){0};
    WORDS_FOREACH (name, &names) {
        const struct upload_path path = uploads_path(connection->user->uid, name);
        if (uploads_check_free(&path, &(struct error){0})) {
            buffer_append_word(&connection->uploads, name);
            count++;
        }
    }
    return count;
}

bool connection_uploads_add(struct connection *connection, const char *name, struct error *error)
{
    if (buffer_has_word(&connection->uploads, name))
        return true;
    if (buffer_count_words(&connection->uploads) == LIMIT_UPLOADS &&
        forget_taken(connection) == LIMIT_UPLOADS)
        return error_set(error, ERROR_TOO_LARGE,
                         "upload: the limit for a connection is %d that no job has", LIMIT_UPLOADS);
    buffer_append_word(&connection->uploads, name);
    return true;
}

void connection_uploads_close(struct connection *connection)
{
    WORDS_FOREACH (name, &connection->uploads) {
        const struct upload_path path = uploads_path(connection->user->uid, name);
        if (connection->at_end)
            uploads_discard(&path);
    }
    buffer_free(&connection->uploads);
}
