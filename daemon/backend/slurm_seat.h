/* One attempt's way through Slurm, an errand at a time.
 *
 *   1. The intent is written, and the attempt's folder is made in the spool.
 *   2. The intent says `may_run`, and is flushed. Only then does sbatch run.
 *   3. The poll finds the job by its id, or by its comment if sbatch's answer never came. Visits to
 *      the folder carry orders there, and the report and output back.
 *   4. Once Slurm is done with the job, a last visit fences the folder: it takes the claim, unless
 *      the wrapper has it. So the attempt either began, once, or now never will. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/slurm_errand.h"
#include "daemon/backend/slurm_order.h"
#include "daemon/backend/slurm_output.h"
#include "daemon/backend/slurm_report.h"

enum stage { STAGE_IDLE, STAGE_RECORD, STAGE_PREPARE, STAGE_FLUSH, STAGE_SUBMIT, STAGE_FOLLOW };

struct seat {
    struct executor_setup setup;
    char *pool;
    uv_timer_t timer;
    struct errand *errand;
    struct passage {
        enum stage stage;
        struct intent intent;
        struct slurm_order order;
        struct inquiry inquiry;
        struct listing listing;
        struct report report;
        struct copy copy;
        struct piece piece;   /* that the visit under way fetches */
        struct buffer orders; /* yet to reach the wrapper */
        size_t orders_sent;
        enum ending stop;
        uint64_t stopped_at, pause;
        bool over;      /* Slurm is done with it */
        bool last_look; /* the visit under way began after that */
        bool final;     /* and such a visit has been made */
        bool refused, cancel_due;
        struct placement told;
        char trouble[400];
    } now;
};

/* Each starts the next step from a timer, so that no event is raised before it returns. */
void seat_wake(struct seat *seat);
void seat_follow(struct seat *seat);

/* For the steps. */
void seat_send(struct seat *seat, struct errand_plan plan);
void seat_sleep(struct seat *seat, uint64_t milliseconds);
void seat_end(struct seat *seat, struct outcome outcome);
void seat_fail(struct seat *seat, enum ending ending, const char *what);
/* Gives back a job that never began. */
void seat_give_back(struct seat *seat);
void seat_step_submit(struct seat *seat);
void seat_step_follow(struct seat *seat);
