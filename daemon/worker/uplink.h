/* The worker's end of the link. Nothing here blocks. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "daemon/worker/link.h"

struct uplink {
    int socket;   /* -1 while there is no daemon */
    int listener; /* heard only while there is no socket */
    bool known;   /* the daemon at the other end started us, or has adopted us */
    struct link_header header;
    size_t header_received;
    struct buffer body;
};

/* The descriptor whose input uplink_receive() wants. */
int uplink_descriptor(const struct uplink *uplink);
/* Accepts a daemon, or reads from it. True once `header`, and for RUN `body`, hold a message.
 * Never reads past one, so the next still makes the descriptor readable. */
bool uplink_receive(struct uplink *uplink);
void uplink_send(struct uplink *uplink, struct link_header header, const struct outcome *outcome);
void uplink_hang_up(struct uplink *uplink);
