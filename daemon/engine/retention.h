/* Prunes by `retain`, and then by excess.h. It runs on a timer that only the end of a job sets. */
#pragma once
#include "daemon/store/scan.h"
#include <sys/queue.h>

/* Jobs that a client is still to read, and that are spared meanwhile. */
struct retention_pin {
    LIST_ENTRY(retention_pin) link;
    struct id_range ids;
    int64_t uid;   /* or ANY_USER */
    int64_t batch; /* 0 for any */
    bool active;
    bool used; /* it has spared a job */
};

/* At start-up. It leaves clients a moment to come back and pin their jobs again. */
void retention_start(void);
/* Has every job looked at soon. */
void retention_restart(void);
void retention_pin(struct retention_pin *pin);
/* Harmless if it is not active. */
void retention_unpin(struct retention_pin *pin);
