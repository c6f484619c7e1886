/* A pool's board: the file workers/SERIAL.board, which the daemon and the pool's workers map.
 *
 * Each job of the pool's window has a place on it. The job starts when its place is claimed: by the
 * daemon for an idle worker, or by a worker that has just ended a job, if the place is on offer. A
 * worker claims by compare-and-swap, and the daemon withdraws an offer the same way, so exactly one
 * of them wins. The file outlives both, and tells the next daemon which jobs have started where.
 *
 * A new daemon reads the places and the serials of its predecessor, so their layout is frozen. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

/* For a window that is committed, and for the next while that is being committed. */
#define BOARD_PLACES 128
#define BOARD_SLOTS 4097
/* The room for an offered job's request, after the head. */
#define BOARD_REQUEST_BYTES (32 << 10)
#define BOARD_SLOT_BITS 16

struct board_place {
    /* 0, or `order` negated while it is on offer, or the board_claim_word() of who has it. */
    _Atomic int64_t state;
    int64_t job;
    int64_t order;  /* jobs are claimed in this order; no number is used twice */
    int64_t length; /* of its request */
};

struct board_head {
    struct board_place places[BOARD_PLACES];
    int64_t serials[BOARD_SLOTS]; /* of the worker in each slot */
    /* The slot of the job in each place, if the daemon claimed it; 0 stands for its worker's. An
     * older board ends before this, but within the page, so it reads as zeros. */
    uint16_t job_slots[BOARD_PLACES];
};

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a lock would not be shared among processes");

/* `at` is in epoch milliseconds. */
static inline int64_t board_claim_word(uint32_t slot, int64_t at)
{
    return at << BOARD_SLOT_BITS | slot;
}

static inline off_t board_request_offset(size_t place)
{
    return (off_t)((sizeof(struct board_head) / BOARD_REQUEST_BYTES + 1 + place) *
                   BOARD_REQUEST_BYTES);
}
