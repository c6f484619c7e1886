/* poolctl. A script may start it once for each job, so nothing is set up before it is needed. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "client/cli/complete.h"
#include "client/cli/help.h"
#include "client/cli/options.h"
#include "client/command_table.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "common/random.h"
#include "common/version.h"

/* The socket would get the number of a closed standard descriptor. So /dev/null takes its place,
 * opened in the wrong direction so that using it still fails. */
static void reserve_standard_descriptors(void)
{
    struct pollfd standard[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    poll(standard, COUNT_OF(standard), 0);
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if ((standard[i].revents & POLLNVAL) &&
            open("/dev/null", (i == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC) < 0)
            report_die(EX_IOERR, "cannot open /dev/null: %s", strerror(errno));
}

static int run_command(struct command_line *line)
{
    struct conn conn = conn_new(line->paths);
    line->invocation.conn = &conn;
    int code = line->invocation.command->run(&line->invocation);
    line->invocation.conn = NULL;
    conn_free(&conn);
    return code;
}

static int dispatch(struct command_line *line)
{
    const struct command *command = line->invocation.command;
    if (command && command->exits_as_job && command->exits_as_job())
        report_exit_as_job();
    if (line->help) {
        help_print(stdout, command_table, line->parent, command);
        return 0;
    }
    if (line->failed)
        report_die_of(&line->error);
    if (line->version) {
        puts("poolctl " POOLD_VERSION);
        return 0;
    }
    if (!command) {
        help_print(stderr, command_table, line->parent, NULL);
        return EX_USAGE;
    }
    return run_command(line);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    /* Otherwise jansson would open /dev/urandom for a seed. */
    json_object_seed((size_t)random_number());

    if (argc > 1 && strcmp(argv[1], COMPLETE_WORD) == 0) {
        complete_print(command_table, argc - 1, argv + 1);
        return 0;
    }
    struct command_line line = {0};
    options_parse(&line, command_table, argc > 0 ? argv + 1 : argv);
    int code = dispatch(&line);
    output_flush();
    return code;
}
