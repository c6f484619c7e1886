#include "daemon/api/access.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/engine/users.h"

static bool is_admin(uid_t uid)
{
    return uid == 0 || users_is_owner(uid);
}

static void on_identified(void *context, const struct lookup *lookup)
{
    struct connection *connection = context;
    users_remember(lookup);
    connection->lookup = NULL;
    connection->unidentified = lookup->found ? NULL : xstrdup(lookup->error.message);
    connection->holding--;
    connection_touch(connection);
}

void access_begin(struct connection *connection)
{
    const uid_t uid = connection->user->uid;
    if (is_admin(uid))
        return;
    if (users_may_connect(uid)) {
        connection->holding++;
        connection->lookup = lookup_begin(uid, NULL, on_identified, connection);
    } else {
        connection->unidentified =
            xasprintf("this daemon serves only its owner, %s", engine->account.name);
    }
}

bool access_check(struct call *call, const struct method *method, struct error *error)
{
    if (is_admin(call->uid)) {
        call->uid = engine->account.uid;
        return true;
    }
    if (call->connection->unidentified)
        return error_set(error, ERROR_DENIED, "%s", call->connection->unidentified);
    return method->access == FOR_USERS ||
           error_set(error, ERROR_DENIED, "only root may call %s", method->name);
}

/* A socket unit's mode, and any other than 0600, is an administrator's choice, and stays. */
void access_adjust_socket(bool is_new)
{
    static bool was_invited, opened;
    const bool invited = users_are_invited();
    const char *path = engine->paths->socket;
    struct stat status;
    if (is_new)
        was_invited = opened = false;
    if (invited == was_invited || engine->paths->socket_inherited)
        return;
    was_invited = invited;
    if (invited && lstat(path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        (status.st_mode & 0777) == 0600)
        opened = fchmodat(AT_FDCWD, path, 0666, AT_SYMLINK_NOFOLLOW) == 0;
    else if (!invited && opened)
        opened = fchmodat(AT_FDCWD, path, 0600, AT_SYMLINK_NOFOLLOW) != 0;
}
