/* Goes through the jobs that match a selector, in one of three orders and a page at a time. */
#pragma once

#include "daemon/core/lineup.h"
#include "daemon/engine/task.h"

/* ORDER_RUN is: running, queued in the order of their start, waiting, and then the rest. */
enum listing_order { ORDER_ID, ORDER_NEWEST, ORDER_RUN };

/* The last job of a page. */
struct cursor {
    int64_t part; /* of ORDER_RUN */
    struct ticket ticket;
    int64_t newest; /* the newest job when the first page was made */
};

struct listing {
    struct sweep sweep; /* the caller sets its selector and its task's `done` */
    enum listing_order order;
    struct cursor cursor;
    /* Adds the job to the page. False if that is full. */
    bool (*take)(struct listing *listing, int64_t job);
    bool more; /* there is another page */
    unsigned states;
    struct lineup lineup;
    int64_t lined_up; /* the jobs that that has given */
};

struct cursor listing_first_cursor(void);
/* It may be done before this returns. */
void listing_start(struct listing *listing);
void listing_free(struct listing *listing);
