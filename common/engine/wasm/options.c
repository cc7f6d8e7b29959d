#include "engine/wasm/options.h"

#include "cli/types.h"
#include "policy/types.h"

#define FIELD(member) offsetof(struct wasm_policy, member)

/* clang-format off */
const struct option_group wasm_options = {
    .title = "WebAssembly",
    .options = (const struct cli_option[]){
        {"invoke", 0, "FUNC", &text_type, FIELD(invoke),
         .help = "call this export with the arguments, and print its results",
         .details = "In a component, a function of an exported interface is `INTERFACE#FUNC`."},
        {"fuel", 0, "N", &count_limit_type, FIELD(fuel),
         .help = "end the run after about N instructions",
         .details = "The count is the same on every run and host, for the same input. The exit "
                    "status is 124, and the report has `fuel_used`."},
        {"inspect", 0, NULL, &flag_type, FIELD(inspect),
         .help = "list imports, exports and the options that they call for",
         .details = "Nothing of the module runs."},
        {0},
    },
    .note = "Here --memory caps all memories and tables together, and needs no cgroup: past it, "
            "growing fails. --rootfs and --root are refused.",
};
/* clang-format on */
