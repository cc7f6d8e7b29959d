/* What libFuzzer calls. SBX_FUZZ_TARGET names the target, and SBX_FUZZ_FOLDER holds the corpus and
 * the finds. */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

#define UNINSTRUMENTED __attribute__((no_sanitize("coverage")))

static const struct target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    target = target_start(getenv("SBX_FUZZ_TARGET") ?: "", getenv("SBX_FUZZ_FOLDER") ?: "");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_try(target, data, size);
    return 0;
}

struct span {
    size_t start, end;
};

/* Any one string or number, each as likely as another. It is empty if there is none. */
UNINSTRUMENTED static struct span choose_token(const uint8_t *data, size_t size, unsigned *seed)
{
    struct span chosen = {0};

    for (size_t at = 0, seen = 0; at < size;) {
        size_t start = at++;

        if (data[start] == '"') {
            while (at < size && data[at] != '"')
                at += data[at] == '\\' ? 2 : 1;
            at++;
        } else if (isdigit(data[start])) {
            while (at < size && isdigit(data[at]))
                at++;
        } else {
            continue;
        }
        if (at <= size && (size_t)rand_r(seed) % ++seen == 0)
            chosen = (struct span){start, at};
    }
    return chosen;
}

enum { LONGEST_TOKEN = 400 };

/* Writes what is to replace `old`: an odd value, another token, or the string with new content. */
static size_t make_token(uint8_t token[LONGEST_TOKEN], const uint8_t *data, size_t size,
                         struct span old, unsigned *seed)
{
    static const char *const values[] = {
        "null",
        "true",
        "false",
        "[]",
        "{}",
        "[{}]",
        "[null]",
        "\"\"",
        "0",
        "1",
        "-1",
        "0.5",
        "1e9",
        "4096",
        "2147483648",
        "4294967295",
        "9223372036854775807",
        "18446744073709551616",
    };
    int way = rand_r(seed) % 4;

    if (way == 0 || (way > 1 && data[old.start] != '"')) {
        const char *value = values[(size_t)rand_r(seed) % COUNT(values)];

        return (size_t)(stpcpy((char *)token, value) - (char *)token);
    }
    struct span from = way == 1 ? choose_token(data, size, seed) : old;
    size_t length = MIN(from.end - from.start, LONGEST_TOKEN);

    memcpy(token, data + from.start, length);
    if (way == 1)
        return length;
    length = LLVMFuzzerMutate(token + 1, length - 2, LONGEST_TOKEN - 2);
    token[length + 1] = '"';
    return length + 2;
}

/* Few changes to its bytes leave JSON well formed, so most are made to one token. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    bool by_token = target->is_json && rand_r(&seed) % 4;
    struct span old = by_token ? choose_token(data, size, &seed) : (struct span){0};
    uint8_t token[LONGEST_TOKEN];

    if (old.start == old.end)
        return LLVMFuzzerMutate(data, size, room);
    size_t length = make_token(token, data, size, old, &seed), rest = size - old.end;

    if (old.start + length + rest > room)
        return LLVMFuzzerMutate(data, size, room);
    memmove(data + old.start + length, data + old.end, rest);
    memcpy(data + old.start, token, length);
    return old.start + length + rest;
}
