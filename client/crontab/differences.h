/* Telling what will differ from cron, or will not work. */
#pragma once

#include "client/crontab/crontab.h"
#include "client/rpc/conn.h"

/* The crontab has a line. With no `conn`, nothing is said of the daemon. */
void differences_report(const struct crontab *crontab, struct conn *conn);
