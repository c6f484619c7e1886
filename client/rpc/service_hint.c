#include "client/rpc/service_hint.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/rpc/rpc.h"

void service_hint(struct conn *conn)
{
    json_auto_t *daemon = rpc_read(conn, "daemon.info", NULL);
    if (!json_get_bool(daemon, "service"))
        report_hint("this daemon is not a service: after a reboot its schedules do not run "
                    "until something starts it");
}
