/* Judges a running attempt by what its worker left on disk. */
#pragma once

#include "daemon/backend/backend.h"

struct finding {
    enum evidence evidence;
    /* For EVIDENCE_ALIVE: */
    int obstacle; /* an errno that kept us from a verdict; 0 if the worker holds its lock */
    pid_t worker; /* 0 if unknown */
    /* For EVIDENCE_ENDED: */
    struct outcome outcome;
};

/* If the worker is dead, this also kills what survives of the attempt. May be repeated. */
void evidence_gather(int64_t serial, const struct claim *claim, struct finding *finding);
