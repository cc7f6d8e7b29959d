/* The main() of every tool. It leaves signal dispositions and the signal mask alone,
 * since a sandboxed program inherits them. Nothing else may be defined here: a program
 * with a main() of its own must be able to link with the library. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/message.h"
#include "cli/tool.h"

/* Keeps later descriptors from being taken for a standard stream. Reading or writing
 * a placeholder fails with EBADF, and exec closes it again. */
static int fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_PATH | O_CLOEXEC) < 0)
            return -1;
    return 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    if (fill_closed_streams() < 0) {
        say("cannot open /dev/null for a closed standard stream: %s", strerror(errno));
        return this_tool.failure_status;
    }
    cli_exit(&this_tool, this_tool.run(argv));
}
