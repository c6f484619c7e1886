#include "daemon/worker/uplink.h"

#include <errno.h>
#include <sys/socket.h>

#include "common/fault.h"

int uplink_descriptor(const struct uplink *uplink)
{
    return uplink->socket >= 0 ? uplink->socket : uplink->listener;
}

void uplink_hang_up(struct uplink *uplink)
{
    close_pointee(&uplink->socket);
    uplink->known = false;
    uplink->header_received = 0;
    buffer_free(&uplink->body);
}

static void accept_daemon(struct uplink *uplink)
{
    uplink->socket = accept4(uplink->listener, NULL, NULL, SOCK_CLOEXEC);
    if (uplink->socket >= 0)
        fault_meet_daemon(uplink->socket);
    else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR)
        close_pointee(&uplink->listener); /* rather than spin; the record will tell the result */
}

static size_t receive_some(struct uplink *uplink, void *into, size_t length)
{
    ssize_t got = recv(uplink->socket, into, length, MSG_DONTWAIT);

    if (got > 0)
        return (size_t)got;
    if (got == 0 || (errno != EAGAIN && errno != EINTR))
        uplink_hang_up(uplink);
    return 0;
}

static bool receive_header(struct uplink *uplink)
{
    const struct link_header *header = &uplink->header;

    if (uplink->header_received < sizeof *header) {
        size_t got = receive_some(uplink, (char *)&uplink->header + uplink->header_received,
                                  sizeof *header - uplink->header_received);

        uplink->header_received += got;
    }
    if (uplink->header_received < sizeof *header)
        return false;
    if (header->version == LINK_VERSION &&
        (header->type != LINK_RUN || (header->value > 0 && header->value <= LINK_BODY_MAX)))
        return true;
    uplink_hang_up(uplink);
    return false;
}

static bool receive_body(struct uplink *uplink)
{
    size_t missing = (size_t)uplink->header.value - uplink->body.length;
    size_t got = receive_some(uplink, buffer_reserve(&uplink->body, missing), missing);

    if (got > 0)
        buffer_commit(&uplink->body, got);
    return got == missing;
}

bool uplink_receive(struct uplink *uplink)
{
    if (uplink->socket < 0) {
        accept_daemon(uplink);
        return false;
    }
    if (!receive_header(uplink) || (uplink->header.type == LINK_RUN && !receive_body(uplink)))
        return false;
    uplink->header_received = 0;
    return true;
}

/* At most two reports are ever unread, so the socket has room. After a failure we still read the
 * connection to its end: a stop may be waiting in it. */
void uplink_send(struct uplink *uplink, struct link_header header, const struct outcome *outcome)
{
    struct link_report report = {.header = header};

    if (outcome)
        report.outcome = *outcome;
    if (send(uplink->socket, &report, sizeof report, MSG_DONTWAIT | MSG_NOSIGNAL) !=
        (ssize_t)sizeof report)
        shutdown(uplink->socket, SHUT_RDWR);
}
