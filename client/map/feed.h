/* The jobs of a `map`, made from its input as they are needed. */
#pragma once

#include "client/map/blocks.h"
#include "client/map/groups.h"
#include "client/map/pattern.h"
#include "client/map/product.h"
#include "client/map/resume.h"

struct feed {
    struct product *product;
    const struct pattern *pattern;
    /* Appends the text that stands for a job, given its own fields. */
    void (*write)(const struct pattern *pattern, const struct job_spec *job, struct buffer *text);
    bool records_items;
    struct done_items done;
    long long dropped; /* the unsuccessful jobs that --resume took out of the batch */

    struct rows jobs; /* each has that text, and with --tag its tag */
    long long skipped;
    bool ended; /* no more jobs will come */
    struct input_fault fault;

    struct groups groups;
    struct blocks *blocks; /* with --pipe */
    long long number;      /* of the last job, made or skipped */
    size_t bare_bytes;     /* of a command with no items */
};

/* `width` is how many of the jobs run at once. */
void feed_begin(struct feed *feed, size_t width);
/* Makes jobs of what has been read, until `jobs` has `most`. `upload` is the call that sends a
 * block, or NULL to send nothing. */
void feed_advance(struct feed *feed, size_t most, struct call *upload);
/* The descriptor that has to be read before there can be more jobs, or -1. */
int feed_input(const struct feed *feed);
/* Reads once, which waits unless that is readable. */
void feed_read(struct feed *feed);
void feed_free(struct feed *feed);
