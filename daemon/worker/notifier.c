#include "daemon/worker/notifier.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sysexits.h>
#include <unistd.h>

#include "common/fault.h"
#include "common/tree.h"
#include "daemon/worker/command.h"
#include "daemon/worker/hook.h"
#include "daemon/worker/settings.h"

struct notifier {
    struct request run;
    struct last_line said;
};

static size_t keep_line(void *context, UNUSED enum stream stream, const char *data, size_t length)
{
    last_line_feed(&((struct notifier *)context)->said, data, length);
    return length;
}

static const char *prepare_child(void *context)
{
    return settings_apply(&((struct notifier *)context)->run);
}

static bool read_request(struct buffer *bytes, struct request *run)
{
    const off_t size = lseek(NOTICE_FD_REQUEST, 0, SEEK_END);

    if (size <= 0 ||
        pread(NOTICE_FD_REQUEST, buffer_reserve(bytes, (size_t)size), (size_t)size, 0) != size)
        return false;
    buffer_commit(bytes, (size_t)size);
    return wire_decode(&request_format, bytes, run);
}

static void send_notice(struct notifier *notifier, struct buffer *result)
{
    const struct tree_host host = {notifier, .dedicated = true, .keep = keep_line,
                                   .prepare = prepare_child};
    AUTO_BUFFER struct buffer env = {0};
    const struct tree_command command = command_of(&notifier->run, &env);
    struct outcome outcome;

    if (command_read_env(&notifier->run, &host, &env, &outcome))
        tree_run(&command, &host, &outcome);
    if (outcome.ending == ENDING_NATURAL && outcome.exit_code == 0) {
        buffer_set_text(result, NOTICE_SENT);
        return;
    }
    buffer_set_text(result, "it ");
    hook_explain(command.timeout, &outcome, result);
    if (notifier->said.length > 0)
        buffer_printf(result, ": %s", notifier->said.text);
}

int notifier_run(void)
{
    AUTO_BUFFER struct buffer bytes = {0}, result = {0};
    struct notifier notifier = {0};

    prctl(PR_SET_NAME, "poold-notice");
    if (!read_request(&bytes, &notifier.run))
        return EX_USAGE;
    closefrom(NOTICE_FD_REQUEST);
    fcntl(NOTICE_FD_RESULT, F_SETFD, FD_CLOEXEC);
    fault_point("notifier-born");
    send_notice(&notifier, &result);
    fault_point("notifier-ended");
    return dprintf(NOTICE_FD_RESULT, "%s\n", result.data) < 0 ? EX_IOERR : EX_OK;
}
