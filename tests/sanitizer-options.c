/* Linked into each program of `make check-sanitizers`, since a jail passes on no ASAN_OPTIONS. The
 * tools leave memory for exit() to free, and no test expects the status 99. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
    return "detect_leaks=0:exitcode=99";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1:exitcode=99";
}
/* NOLINTEND(bugprone-reserved-identifier) */
