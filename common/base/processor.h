/* The host's processor. */
#pragma once

/* The lines of /proc/cpuinfo that identify the model. */
const char *processor_model(void);
