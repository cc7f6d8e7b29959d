/* The process tier: the command itself runs in the jail, on the host's kernel. */
#pragma once

#include "engine/engine.h"

extern const struct engine process_engine;
