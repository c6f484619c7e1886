/* Notices, as they are stored. One that is owed holds all that it takes to send it, so its subject
 * may be pruned meanwhile. Afterwards only its result stays, for as long as its subject does. */
#pragma once

#include "daemon/store/jobs.h"

/* These three are stored: never renumber. */
enum subject_kind { SUBJECT_JOB, SUBJECT_BATCH, SUBJECT_SCHEDULE };
enum notice_channel { CHANNEL_NOTIFY, CHANNEL_MAIL };
enum notice_state { NOTICE_OWED, NOTICE_SENDING, NOTICE_SENT, NOTICE_GIVEN_UP };

struct subject {
    int64_t kind, id; /* the id is 0 once the subject is gone */
};

struct notice {
    int64_t id;
    struct subject subject;
    int64_t uid, channel, state;
    int64_t tries; /* that have ended */
    int64_t due_at, tried_at;
    int64_t lane, token; /* of the try that is under way */
    struct job_blobs blobs;
    struct buffer reason; /* why the latest try failed */
    /* How it is sent: */
    struct buffer run_as, variables;
    struct job_spec spec; /* loaded only by store_notice_load_spec() */
};

#define AUTO_NOTICE __attribute__((cleanup(notice_free)))

void notice_free(struct notice *notice);

/* It takes the place of the earlier result of its subject and channel. */
void store_notice_add(struct store *store, const struct notice *notice);
/* `notice` is zeroed, or holds an earlier load. */
bool store_notice_load(struct store *store, int64_t id, struct notice *notice);
void store_notice_load_spec(struct store *store, struct notice *notice);
/* Stores its progress. */
void store_notice_update(struct store *store, const struct notice *notice);
/* Deletes those of a subject that are owed, and have had at most so many tries. */
void store_notices_withdraw(struct store *store, struct subject subject, int64_t tries);
/* For when a subject is deleted, or some batches are. */
void store_notices_forget(struct store *store, struct subject subject);
void store_notices_forget_batches(struct store *store);

/* Each returns an id, or 0. */
int64_t store_notice_of(struct store *store, struct subject subject, int64_t before);
int64_t store_notice_sending(struct store *store, int64_t after);
int64_t store_notice_first_due(struct store *store, int64_t uid);
/* The next user who is owed one; -1 comes before the first, and after the last. */
int64_t store_notices_next_user(struct store *store, int64_t after);

struct notice_counts {
    int64_t owed, failing; /* the second are those of the first whose latest try failed */
};

struct notice_counts store_notices_count(struct store *store);
