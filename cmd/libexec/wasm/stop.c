/* The end of --serve: the requests that are running get some time to finish. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "engine.h"

static volatile sig_atomic_t is_stopping;

void set_alarm(usec_t delay)
{
    const struct itimerval timer = {
        .it_value = {(time_t)(delay / SECOND), (suseconds_t)(delay % SECOND)}};

    setitimer(ITIMER_REAL, &timer, NULL);
}

void stop_if_asked(void)
{
    if (is_stopping)
        end_with_status(0);
}

static void on_signal(int number)
{
    if (number == SIGALRM || !job.grace)
        end_with_status(0);
    if (is_stopping)
        return;
    is_stopping = true;
    set_alarm(job.grace);
    shutdown(JOB_FD_FRONTEND, SHUT_WR);
}

void stop_on_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    sigaction(SIGALRM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void stop_leave_to_parent(void)
{
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGALRM, SIG_DFL);
}
