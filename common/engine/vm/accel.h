/* Choosing between KVM and emulation. */
#pragma once

#include "base/error.h"
#include "engine/vm/machine.h"

#define KVM_DEVICE "/dev/kvm"

/* Returns 0 if KVM can be used. If not, the error says why, and how to get it. */
int kvm_probe(struct error *error);

/* The rate of the time stamp counter in kHz, which an emulated guest shares. It takes a few
 * milliseconds to measure. */
uint64_t counter_rate(void);
