/* How much memory to reserve for a job, from the peaks of earlier jobs like it. */
#pragma once

#include <stdint.h>

#define FORECAST_PEAKS 32

/* Stored as it is. Zeroed is empty. */
struct peaks {
    int64_t count; /* all that were ever added; the latest are kept */
    int64_t bytes[FORECAST_PEAKS];
};

void peaks_add(struct peaks *peaks, int64_t bytes);
/* `total` is the memory that jobs share. The figure is at most that, and at least 1. */
int64_t forecast_figure(const struct peaks *peaks, int64_t total);
/* The least for a job that was put back, having reserved or used this much. */
int64_t forecast_raised(int64_t bytes, int64_t total);
