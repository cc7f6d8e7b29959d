/* Why a host refuses user namespaces, and what its owner can do. */
#pragma once

#include "base/error.h"

/* Adds the cause and the remedy to an error from making or first using one. Returns -1. */
int remedy_namespaces(struct error *error);
