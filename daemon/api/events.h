/* The event streams' part in each turn. */
#pragma once

#include <stdbool.h>

/* Before the commit: hands the turn's events to the outbox. */
void events_queue(void);
/* After the writes: tells readers that have caught up what they missed. True if it told any. */
bool events_report_missed(void);
