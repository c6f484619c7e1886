/* Puts back the youngest job whose memory is learned, when those jobs use more than there is. */
#pragma once

#include <stdint.h>

/* Its worker has seen it use this much. */
void put_back_note_peak(int64_t job, int64_t peak);
/* Before jobs start in a turn, and after. */
void put_back_review(void);
