/* The input is read as a shell line, and as a line of a job's output. */
#include <string.h>

#include "client/io/terminal.h"
#include "common/shell_line.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *line = xcheck(strndup((const char *)data, size));
    AUTO_FREE enum quoting *quoting = shell_line_quoting(line);
    for (size_t i = 0, plain = strcspn(line, "'\"\\#\n$(`"); i < plain; i++)
        assert(quoting[i] == QUOTING_NONE);
    const struct bashism *found = shell_line_bashism(line);
    assert(!found || strchr(line, found->text[0]));
    assert(shell_line_parameters(line) <= SHELL_ALL_PARAMETERS || strchr(line, '$'));

    AUTO_BUFFER struct buffer shown = {0};
    terminal_plain_line(&shown, (const char *)data, size);
    assert(strcspn(buffer_text(&shown), "\033\r") == shown.length);
    return 0;
}
