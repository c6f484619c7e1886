#include "daemon/worker/connection.h"

#include <sys/socket.h>

#include "common/fault.h"
#include "daemon/worker/claim.h"

int connection_descriptor(const struct connection *connection)
{
    return connection->socket >= 0 ? connection->socket : connection->listener;
}

void connection_close(struct connection *connection)
{
    close_pointee(&connection->socket);
    connection->known = false;
    claim_forget();
    buffer_free(&connection->inbox);
}

static void accept_daemon(struct connection *connection)
{
    connection->socket = accept4(connection->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection->socket >= 0)
        fault_meet_daemon(connection->socket);
    else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR)
        close_pointee(&connection->listener); /* rather than spin; the record has the result */
}

/* Reads until the inbox holds `size` bytes. False if they have not all come. */
static bool fill_inbox(struct connection *connection, size_t size)
{
    struct buffer *inbox = &connection->inbox;

    if (inbox->length >= size)
        return true;
    const size_t missing = size - inbox->length;
    ssize_t got = recv(connection->socket, buffer_reserve(inbox, missing), missing, MSG_DONTWAIT);
    if (got > 0)
        buffer_commit(inbox, (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        connection_close(connection);
    return inbox->length == size;
}

bool connection_receive(struct connection *connection, struct request *request,
                        struct buffer *bytes)
{
    struct buffer *inbox = &connection->inbox;

    if (connection->stand_in)
        return connection->stand_in->receive(connection->stand_in, request);
    if (connection->socket < 0) {
        accept_daemon(connection);
        return false;
    }
    if (!fill_inbox(connection, sizeof(struct wire_header)))
        return false;
    const struct wire_header header = wire_peek(inbox);
    if (header.length <= REQUEST_BYTES_MAX && !fill_inbox(connection, wire_size(inbox)))
        return false;
    /* Of an ADOPT, which is of version 1, the header is all that we need. */
    if (!wire_decode(&request_format, inbox, request) && header.type != MESSAGE_ADOPT) {
        connection_close(connection);
        return false;
    }
    *bytes = *inbox;
    *inbox = (struct buffer){0};
    return true;
}

/* Few messages are ever unread, so the socket has room. After a failure we still read the
 * connection to its end, since a STOP may be waiting in it. */
void connection_send(struct connection *connection, enum message_type type,
                     const struct record *record)
{
    struct record message = *record;
    char bytes[RECORD_BYTES];

    message.header.type = (uint16_t)type;
    const size_t size = wire_encode(&record_format, &message, bytes, sizeof bytes);
    if (send(connection->socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)size)
        shutdown(connection->socket, SHUT_RDWR);
}

bool connection_answer_adopt(struct connection *connection, const struct request *adopt,
                             const struct record *record)
{
    if (!record_is_about(record, adopt->header.job, adopt->header.attempt)) {
        connection_close(connection);
        return false;
    }
    fault_point("worker-adopting");
    connection->known = true;
    connection_send(connection, MESSAGE_HELLO, record);
    return true;
}
