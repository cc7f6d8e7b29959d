/* Saving and restoring, through QEMU's control protocol. See struct monitor. */
#pragma once

#include "engine/vm/monitor.h"

int qmp_restore(int control, int state);
int qmp_save(int control, int state);
int qmp_hear(struct queue *heard, enum start_mode mode, struct error *error);
