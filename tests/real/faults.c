/* Makes the one mistake that the sanitizer named by the argument is there to find. */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static volatile int number = INT_MAX;
static char *volatile block;

static void *count_down(void *unused)
{
    number--;
    return unused;
}

static void *leak(void *unused)
{
    block = malloc(24);
    block = NULL;
    return unused;
}

int main(int argc, char **argv)
{
    const char *kind = argc == 2 ? argv[1] : "";
    pthread_t thread;

    if (strcmp(kind, "address") == 0) {
        block = malloc(8);
        block[8] = 0;
    } else if (strcmp(kind, "undefined") == 0) {
        number++;
    } else if (strcmp(kind, "leak") == 0) {
        /* In a thread, so that no stack is left with a copy of the pointer. */
        pthread_create(&thread, NULL, leak, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(kind, "thread") == 0) {
        pthread_create(&thread, NULL, count_down, NULL);
        count_down(NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
