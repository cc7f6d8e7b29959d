#include "engine/engine.h"

#include <sys/wait.h>

struct ending ending_of_status(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return (struct ending){VERDICT_SIGNALED, .signal = WTERMSIG(wait_status)};
    return (struct ending){VERDICT_EXITED, .exit_code = WEXITSTATUS(wait_status)};
}
