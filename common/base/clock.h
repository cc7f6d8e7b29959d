/* Time. Every instant and duration in sbx is a count of microseconds. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

typedef uint64_t usec_t;

#define MILLISECOND UINT64_C(1000)
#define SECOND UINT64_C(1000000)
#define NEVER UINT64_MAX

static inline usec_t from_timespec(struct timespec time)
{
    return (usec_t)time.tv_sec * SECOND + (usec_t)time.tv_nsec / 1000;
}

static inline usec_t from_timeval(struct timeval time)
{
    return (usec_t)time.tv_sec * SECOND + (usec_t)time.tv_usec;
}

/* Like strcmp(), for the times of files, which are finer. */
static inline int compare_times(struct timespec one, struct timespec other)
{
    if (one.tv_sec != other.tv_sec)
        return one.tv_sec < other.tv_sec ? -1 : 1;
    return (one.tv_nsec > other.tv_nsec) - (one.tv_nsec < other.tv_nsec);
}

static inline usec_t clock_read(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return from_timespec(time);
}

/* The monotonic clock, on which all deadlines lie. */
static inline usec_t now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* The instant `delay` from now, or NEVER if that is beyond the clock. */
static inline usec_t deadline_in(usec_t delay)
{
    usec_t sum;

    return __builtin_add_overflow(now(), delay, &sum) ? NEVER : sum;
}

static inline struct timespec to_timespec(usec_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND) * 1000};
}

/* What is left until `deadline`, as ppoll takes it. */
static inline struct timespec time_until(usec_t deadline)
{
    usec_t current = now();

    return to_timespec(deadline > current ? deadline - current : 0);
}
