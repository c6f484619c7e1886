/* Has notices told of each job that becomes final, and of each batch that this leaves idle. */
#pragma once

void notice_watch_start(void);
