/* Address rules, and what the gateway reads from a sandbox. No packet is sent. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "../../cmd/libexec/gateway/gateway.h"
#include "tap.h"

static const char *const public[] = {
    "1.1.1.1",     "172.15.255.255", "172.32.0.0",       "100.128.0.1",
    "2606:4700::", "::ffff:8.8.8.8", "64:ff9b::808:808", "2002:808:808::",
};

static const char *const not_public[] = {
    "0.0.0.0",
    "127.9.9.9",
    "10.0.0.1",
    "172.31.0.1",
    "192.168.0.1",
    "169.254.169.254",
    "100.100.100.200",
    "224.0.0.1",
    "::",
    "255.255.255.255",
    "::1",
    "fe80::1",
    "fd00:ec2::254",
    "ff02::1",
    "::ffff:127.0.0.1",
    "::127.0.0.1",
    "64:ff9b::a00:1",
    "2002:7f00:1::",
    "2001::1",
};

static const struct {
    const char *text, *canonical;
} rules[] = {
    {"A.Test.", "a.test"},
    {"*.A.test:08", "*.a.test:8"},
    {"[::FFFF:1.2.3.4]:1", "1.2.3.4:1"},
    {"0:0::1", "[::1]"},
    {"2130706433", NULL},
    {"0x7f.1", NULL},
    {"127.1", NULL},
    {"010.0.0.1", NULL},
    {"a..test", NULL},
    {"a.test:", NULL},
    {"a.test:+1", NULL},
    {"*.", NULL},
    {"a*.test", NULL},
    {"*.1.2.3.4", NULL},
    {"[fe80::1%lo]", NULL},
    {"u@a.test", NULL},
    {"a.test\n", NULL},
    {"\xc3\xa9.test", NULL},
};

static void check_addresses(void)
{
    struct in6_addr ip;

    for (size_t i = 0; i < COUNT(public); i++)
        check(ip_parse(public[i], &ip) && ip_is_public(&ip), "%s is public", public[i]);
    for (size_t i = 0; i < COUNT(not_public); i++)
        check(ip_parse(not_public[i], &ip) && !ip_is_public(&ip), "%s is not", not_public[i]);
}

static void check_rules(void)
{
    struct endpoint rule;
    struct error error;

    for (size_t i = 0; i < COUNT(rules); i++) {
        AUTO_FREE char *text =
            rule_parse(rules[i].text, &rule, &error) == 0 ? endpoint_format(&rule) : NULL;

        check_text(text, rules[i].canonical, "rule '%s'", rules[i].text);
    }
    endpoint_parse("a.test:80", &rule, &error);
    check(!rules_allow(&(struct rules){0}, &rule) && rules_allow(&(struct rules){&rule, 1}, &rule),
          "an empty list denies");
}

/* A ClientHello that gives "a.test" `names` times, in records of at most `piece` bytes. */
static size_t make_hello(char *out, size_t names, size_t piece)
{
    static const char extension[] = "\0\0\0\x0b\0\x09\0\0\x06"
                                    "a.test";
    enum { SIZE = sizeof(extension) - 1, EXTENSIONS = 47 };
    const size_t size = EXTENSIONS + names * SIZE;
    char message[128] = {1, 0, 0, (char)(size - 4), 3, 3, [40] = 2, [43] = 1};
    size_t length = 0;

    message[EXTENSIONS - 1] = (char)(names * SIZE);
    for (size_t i = 0; i < names; i++)
        memcpy(message + EXTENSIONS + i * SIZE, extension, SIZE);
    for (size_t at = 0; at < size; at += piece) {
        size_t part = size - at < piece ? size - at : piece;

        memcpy(out + length, (char[]){22, 3, 1, 0, (char)part}, 5);
        memcpy(out + length + 5, message + at, part);
        length += 5 + part;
    }
    return length;
}

static void check_hellos(void)
{
    char hello[1024], name[LONGEST_HOST + 1];
    size_t length = make_hello(hello, 1, 1), partial = 0;

    check(hello_parse(hello, length, name) == HELLO_WHOLE && streq(name, "a.test"),
          "a name is found in records of one byte");
    for (size_t i = 0; i < length; i++)
        partial += hello_parse(hello, i, name) == HELLO_PARTIAL;
    check(partial == length, "no part of a hello passes");
    check(hello_parse(hello, make_hello(hello, 0, 99), name) == HELLO_WHOLE && !*name,
          "a hello may have no name");
    check(hello_parse(hello, make_hello(hello, 2, 99), name) == HELLO_BAD, "but not two");
    check(hello_parse("\x15\3\1\0\2\1\0", 7, name) == HELLO_BAD, "nor come after an alert");
    check(hello_parse("SSH-2.0", 7, name) == HELLO_NOT_TLS, "other protocols are no hello");
}

int main(void)
{
    check_addresses();
    check_rules();
    check_hellos();
    return tap_done();
}
