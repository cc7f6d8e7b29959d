#include "cmd/image/platform.h"

#include "image/fields.h"

const char *platform_of_host(void)
{
#if defined(__x86_64__)
    return "linux/amd64";
#elif defined(__aarch64__)
    return "linux/arm64";
#elif defined(__riscv)
    return "linux/riscv64";
#elif defined(__powerpc64__)
    return "linux/ppc64le";
#elif defined(__s390x__)
    return "linux/s390x";
#else
#error "this processor has no name as an OCI platform"
#endif
}

char *platform_read(const struct json *object)
{
    const char *system = field_text(object, "os");
    const char *architecture = field_text(object, "architecture");
    const char *variant = field_text(object, "variant");

    if (!system || !architecture)
        return NULL;
    return xasprintf("%.20s/%.20s%s%.20s", system, architecture, variant ? "/" : "", variant ?: "");
}

bool platform_is_wasm(const char *platform)
{
    return strstr(platform, "/wasm");
}

int platform_fit(const char *offered, const char *wanted)
{
    enum { NONE, POSSIBLE, BASELINE, EXACT };
    const char *rest = after_prefix(offered, wanted);

    if (streq(offered, wanted))
        return EXACT;
    if (platform_is_wasm(offered) && platform_is_wasm(wanted))
        return POSSIBLE;
    if (rest && *rest == '/')
        return streq(rest, "/v1") || streq(rest, "/v8") ? BASELINE : POSSIBLE;
    rest = after_prefix(wanted, offered);
    return rest && *rest == '/' ? POSSIBLE : NONE;
}
