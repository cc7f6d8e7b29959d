/* The supervisor's side of an engine's front: see struct front. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "supervise/helper-jail.h"
#include "supervise/supervisor.h"

int front_start(struct supervisor *supervisor, struct error *error)
{
    struct front *front = &supervisor->outer_jail.front;
    struct launch launch = front->launch;
    AUTO_CLOSE int theirs = -1;

    if (socket_pair(&supervisor->front_news, &theirs) < 0)
        return fail_errno(error, "cannot make sockets for %s", front->title);
    launch.lent[0] = theirs;
    int result =
        helper_jail_start(&supervisor->front_jail, front->program, &launch, NETWORK_NONE, error);

    for (size_t i = 1; i < LENT_COUNT; i++)
        if (launch.lent[i])
            close(launch.lent[i]);
    return result < 0 ? error_context(error, "cannot start %s", front->title) : 0;
}

int front_hear(struct supervisor *supervisor, struct error *error)
{
    const struct front *front = &supervisor->outer_jail.front;
    char news[256] = "";

    if (recv(supervisor->front_news, news, sizeof(news) - 1, MSG_DONTWAIT) <= 0)
        return fail(error, "%s ended unexpectedly", front->title);
    if (*news)
        return fail(error, "%s failed: %s", front->title, news);
    front->on_ready();
    return 0;
}
