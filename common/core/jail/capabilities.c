#include "core/jail/capabilities.h"

#include <stdbool.h>
#include <sys/capability.h>

static int add_to(cap_t set, cap_flag_t flag, uint64_t mask)
{
    for (cap_value_t number = 0; number < cap_max_bits(); number++)
        if (mask >> number & 1 && cap_set_flag(set, flag, 1, &number, CAP_SET) < 0)
            return -1;
    return 0;
}

int capabilities_set(uint64_t permitted, uint64_t effective, uint64_t inheritable)
{
    cap_t set = cap_init();
    bool done = set && add_to(set, CAP_PERMITTED, permitted) == 0 &&
                add_to(set, CAP_EFFECTIVE, effective) == 0 &&
                add_to(set, CAP_INHERITABLE, inheritable) == 0 && cap_set_proc(set) == 0;

    cap_free(set);
    return done ? 0 : -1;
}

uint64_t capabilities_held(void)
{
    cap_t set = cap_get_proc();
    cap_flag_value_t value;
    uint64_t held = 0;

    for (cap_value_t number = 0; set && number < cap_max_bits(); number++)
        if (cap_get_flag(set, number, CAP_PERMITTED, &value) == 0 && value == CAP_SET)
            held |= UINT64_C(1) << number;
    cap_free(set);
    return held;
}

int capabilities_limit(const struct capabilities *kept)
{
    for (cap_value_t number = 0; number < cap_max_bits(); number++)
        if (!(kept->bounding >> number & 1) && cap_drop_bound(number) < 0)
            return -1;
    if (capabilities_set(kept->permitted, kept->effective, kept->inheritable) < 0)
        return -1;
    for (cap_value_t number = 0; number < cap_max_bits(); number++)
        if (kept->ambient >> number & 1 && cap_set_ambient(number, CAP_SET) < 0)
            return -1;
    return 0;
}
