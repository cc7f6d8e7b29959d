/* The host's processor. */
#pragma once

/* The lines of /proc/cpuinfo that tell this model from others. */
const char *processor_model(void);
