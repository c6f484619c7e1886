/* A back end that runs nothing, linked in place of daemon/backend. */
#pragma once

/* Lets a moment pass, in which executors may end their attempts or die. */
void stand_in_tick(void);
