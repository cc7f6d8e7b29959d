/* A CGI program for the tests of --serve. The path says what to do, and the query with what. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returning, unlike exit(), makes no call to the host. */
static int say(const char *text)
{
    return printf("Content-Type: text/plain\n\n%s\n", text) < 0;
}

static int say_number(long long number)
{
    char text[32];

    snprintf(text, sizeof(text), "%lld", number);
    return say(text);
}

static int say_all(char **texts)
{
    fputs("Content-Type: text/plain\r\n\r\n", stdout);
    for (; *texts; texts++)
        puts(*texts);
    return 0;
}

static int copy(const char *head, FILE *from)
{
    static char buffer[1 << 16];

    fputs(head, stdout);
    for (size_t got; from && (got = fread(buffer, 1, sizeof(buffer), from));)
        fwrite(buffer, 1, got, stdout);
    return !from;
}

static int fill(FILE *stream, long size)
{
    static const char block[1024];

    say("");
    for (; size > 0; size -= (long)sizeof(block))
        fwrite(block, 1, sizeof(block), stream);
    return 0;
}

/* Says how many bytes were not zero before it wrote to them. */
static int take_memory(long mebibytes)
{
    volatile char *memory = sbrk(mebibytes << 20);
    long dirty = 0;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how sbrk() fails */
    if (memory == (void *)-1)
        abort();
    for (long i = 0; i < mebibytes << 20; i += 4096) {
        dirty += memory[i] != 0;
        memory[i] = 1;
    }
    return say_number(dirty);
}

/* Tells that it has begun, and goes on until that file exists. */
static int await_file(const char *path)
{
    fputs("waiting\n", stderr);
    while (access(path, F_OK) < 0)
        usleep(10000);
    return say("done");
}

static int count_to(long limit)
{
    volatile long count = 0;

    while (limit < 0 || count < limit)
        count = (count + 1) & 0x3fffffff;
    return say("counted");
}

static int is(const char *path)
{
    return strcmp(getenv("PATH_INFO") ?: "", path) == 0;
}

int main(int argc, char **argv)
{
    static int visits;
    const char *query = argc > 1 ? argv[argc - 1] : "";
    long number = strtol(query, NULL, 10);
    long long noise;

    if (is("/") || is(""))
        return say("hello");
    if (is("/args"))
        return say_all(argv);
    if (is("/echo") || is("/raw"))
        return copy(is("/raw") ? "" : "Content-Type: application/octet-stream\n\n", stdin);
    if (is("/file"))
        return copy("Content-Type: text/plain\n\n", fopen(query, "r"));
    if (is("/stdout") || is("/stderr"))
        return fill(is("/stdout") ? stdout : stderr, number);
    if (is("/memory"))
        return take_memory(number);
    if (is("/await"))
        return await_file(query);
    if (is("/count"))
        return count_to(number);
    if (is("/sleep"))
        return (int)sleep((unsigned)number) || say("slept");
    if (is("/visits"))
        return say_number(++visits);
    if (is("/random"))
        return getentropy(&noise, sizeof(noise)) || say_number(noise);
    if (is("/trap"))
        abort();
    if (is("/exit"))
        exit(say("leaving") + (int)number);
    return say_all(environ);
}
