/* Compiling the filters for another machine than the one that builds them. */
#pragma once

#include "base/error.h"

/* Call it after compiler_load(). From then on libseccomp takes NATIVE_ARCHITECTURE for its own.
 * Unless this is a cross build, it does nothing. */
int adopt_foreign_abi(struct error *error);
