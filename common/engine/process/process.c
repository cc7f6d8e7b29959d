#include "engine/process/process.h"

#include "engine/command.h"

const struct engine process_engine = {
    .tier = "process",
    .implicit_grants = true,
    .filters = process_filters,
    .prepare = command_prepare,
    .conclude = ending_of_status,
};
