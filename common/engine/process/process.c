#include "engine/process/process.h"

#include "engine/command.h"

static struct ending conclude(int result, struct error *error)
{
    (void)error;
    return ending_of_status(result);
}

const struct engine process_engine = {
    .tier = TIER_PROCESS,
    .implicit_grants = true,
    .transparent = true,
    .filters = process_filters,
    .prepare = command_prepare,
    .conclude = conclude,
};
