/* The daemon's side of a local pool's board, which daemon/worker/board_layout.h describes. */
#pragma once

#include "daemon/backend/backend.h"

#define BOARD_PLACE_COUNT 128

/* It has no file until board_make(). `serial` is drawn like an executor's, and the local back
 * end's forget() removes the file. */
struct board *board_new(int64_t serial);
/* Withdraws all offers, and raises no event. */
void board_free(struct board *board);
/* Harmless if it has its file. False if that cannot be made. */
bool board_make(struct board *board);

/* Gives the place to a job. Its last job must be out of the window that is committed. */
void board_assign(struct board *board, size_t place, int64_t job);
/* Writes the request that a worker needs to run it. False if that is too large, or fails. */
bool board_fill(struct board *board, size_t place, const struct launch *launch);
/* Drops all requests, since they hold jobs' environments. Nothing may be on offer. */
void board_erase_requests(struct board *board);
/* Offers a place that is filled, after those that are on offer already. */
void board_offer(struct board *board, size_t place);

/* Raises `claimed` for each job that a worker has taken since the last call, in their order. */
void board_collect(struct board *board);
/* The same, having withdrawn all other offers. */
void board_withdraw(struct board *board);

/* Who has started a job, and when. */
struct board_claim {
    int64_t serial;
    uint32_t slot;
    int64_t at;
    int64_t order; /* a worker's later jobs have a higher one */
    int64_t job_slot;
};

/* Claims a place that is not on offer, for a worker that is about to be sent its job. */
void board_claim(struct board *board, size_t place, struct board_claim claim);

/* An earlier daemon's board, with all its offers withdrawn. It may have no file. */
struct board *board_recover(int64_t serial);
enum board_verdict { BOARD_UNCLAIMED, BOARD_CLAIMED, BOARD_UNKNOWN };
enum board_verdict board_judge(const struct board *board, size_t place, int64_t job,
                               struct board_claim *claim);
