#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/strings.h"
#include "base/units.h"

enum { BAR = 30, USUAL_WIDTH = 80 };

/* 0 if nothing is to be drawn, as for a job in the background. */
static int line_width(void)
{
    struct winsize size;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || streq(getenv("TERM") ?: "", "dumb") ||
        (foreground >= 0 && foreground != getpgrp()))
        return 0;
    return size.ws_col ?: USUAL_WIDTH;
}

void progress_show(const char *task, const char *subject, uint64_t done, uint64_t total)
{
    static usec_t next;
    static bool drawn;
    char bar[BAR + 1] = "";

    if (!task && drawn)
        fputs("\r\033[K", stderr);
    drawn &= task != NULL;
    if (!task || !total || now() < next)
        return;
    next = deadline_in(SECOND / 10);
    int width = line_width();
    AUTO_FREE char *part = format_rough_size(done), *whole = format_rough_size(total);

    memset(bar, '#', done < total ? (size_t)((double)done / (double)total * BAR) : BAR);
    AUTO_FREE char *line =
        xasprintf("%-9s %-12.12s [%-*s] %s/%s", task, subject, BAR, bar, part, whole);

    if (width)
        fprintf(stderr, "\r%.*s\033[K", width - 1, line);
    drawn |= width > 0;
}
