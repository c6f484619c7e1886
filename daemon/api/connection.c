#include "daemon/api/connection.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/limits.h"
#include "common/log.h"
#include "common/units.h"

static LIST_HEAD(, client_user) users;
static LIST_HEAD(, connection) connections;
static size_t count;
static TAILQ_HEAD(, connection) touched = TAILQ_HEAD_INITIALIZER(touched);

static struct client_user *find_user(uid_t uid)
{
    struct client_user *user = LIST_FIRST(&users);
    while (user && user->uid != uid)
        user = LIST_NEXT(user, link);
    return user;
}

struct connection *connection_add(int fd, const struct ucred *peer, size_t most,
                                  struct error *error)
{
    struct client_user *user = find_user(peer->uid);
    const size_t own = user ? user->connections : 0;
    /* Nobody gets more than half of what others have left, so there is always room for another. */
    const size_t limit = MIN((most - (count - own) + 1) / 2, LIMIT_CONNECTIONS);
    if (own >= limit) {
        error_set(error, ERROR_UNAVAILABLE, "too many connections: the limit for one user is %zu",
                  limit);
        return NULL;
    }
    if (!user) {
        user = xcalloc(1, sizeof(*user));
        user->uid = peer->uid;
        LIST_INSERT_HEAD(&users, user, link);
    }
    struct connection *connection = xcalloc(1, sizeof(*connection));
    *connection = (struct connection){.user = user, .pid = peer->pid, .fd = fd};
    LIST_INSERT_HEAD(&connections, connection, link);
    count++;
    user->connections++;
    return connection;
}

static void count_bytes(struct connection *connection, size_t bytes)
{
    connection->user->bytes += bytes - connection->counted;
    connection->counted = bytes;
}

void connection_remove(struct connection *connection)
{
    struct client_user *user = connection->user;
    connection_untouch(connection);
    LIST_REMOVE(connection, link);
    count_bytes(connection, 0);
    count--;
    user->evicted -= connection->evicted;
    if (--user->connections > 0)
        return;
    LIST_REMOVE(user, link);
    free(user);
}

struct connection *connections_first(void)
{
    return LIST_FIRST(&connections);
}

static void mark_touched(struct connection *connection)
{
    if (!connection->touched)
        TAILQ_INSERT_TAIL(&touched, connection, touched_link);
    connection->touched = true;
}

static void evict_largest(const struct client_user *user)
{
    struct connection *largest = NULL, *connection;
    LIST_FOREACH (connection, &connections, link)
        if (connection->user == user && !connection->evicted &&
            (!largest || connection->counted > largest->counted))
            largest = connection;
    if (!largest)
        return;
    log_warning("user %u is over the limit of %s for connections; closing that of process %d",
                user->uid, size_format(LIMIT_USER_BYTES).text, largest->pid);
    largest->evicted = largest->hung_up = true;
    largest->user->evicted++;
    count_bytes(largest, 0);
    mark_touched(largest);
}

static void recount(struct connection *connection)
{
    size_t bytes = connection->in.length + connection->out.length + connection->call_bytes;
    for (size_t area = 0; area < SHARED_AREAS; area++)
        bytes += connection->shared[area] ? LIMIT_SHARED_BYTES : 0;
    if (!connection->evicted)
        count_bytes(connection, bytes);
}

void connection_touch(struct connection *connection)
{
    mark_touched(connection);
    recount(connection);
    if (connection->user->bytes > LIMIT_USER_BYTES)
        evict_largest(connection->user);
}

struct connection *connections_first_touched(void)
{
    return TAILQ_FIRST(&touched);
}

void connection_untouch(struct connection *connection)
{
    if (connection->touched)
        TAILQ_REMOVE(&touched, connection, touched_link);
    connection->touched = false;
    recount(connection);
}

void connection_send(struct connection *connection, const char *data, size_t length)
{
    if (!connection->hung_up)
        buffer_append(&connection->out, data, length);
    connection_touch(connection);
}

void connection_enclose(struct connection *connection, const struct enclosure *enclosure)
{
    if (connection->hung_up || enclosure->count == 0)
        return;
    connection->enclosure = *enclosure;
    connection->before_enclosure = connection->out.length - connection->written - 1;
}

bool connection_has_hung_up(const struct connection *connection)
{
    struct pollfd state = {.fd = connection->fd};
    return connection->hung_up || poll(&state, 1, 0) > 0;
}
