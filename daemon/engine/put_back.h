/* Puts back the youngest job whose memory is learned, when those jobs use more than there is. */
#pragma once

#include <stdint.h>

/* Its worker sees it use this much now. */
void put_back_note_memory(int64_t job, int64_t in_use);
/* Before jobs start in a turn, and after. */
void put_back_review(void);
