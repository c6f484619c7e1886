/* Works out what became of a running attempt, from its worker's record and the lock on it. */
#pragma once

#include "daemon/backend/backend.h"

struct finding {
    enum recovery recovery;
    /* For RECOVERY_ALIVE: */
    int obstacle; /* an errno that kept us from a verdict; 0 if the worker holds its lock */
    pid_t worker; /* 0 if unknown */
    bool adjustable;
    /* For RECOVERY_ENDED: */
    struct outcome outcome;
};

/* If the worker is dead, this also kills what is left of the attempt. May be repeated. */
void recovery_inspect_worker(int64_t serial, const struct claim *claim, struct finding *finding);
