/* Templates: machines saved just before they are given work, kept in the cache's folder vm/.
 *
 * A template holds the guest's memory, with holes, and then the monitor's state. Its key covers all
 * that it depends on, this format's version included, so there is nothing to migrate: a template
 * that is no longer asked for ages out. */
#pragma once

#include "engine/vm/parts.h"
#include "state/entry.h"

enum template_use { TEMPLATE_NONE, TEMPLATE_MADE, TEMPLATE_REUSED };

struct template
{
    enum template_use use;
    struct cache_entry entry;
};

/* Finds the template for these parts, or makes it. Where the cache cannot be used, that leaves
 * TEMPLATE_NONE and the reason in `error`. Fails if the machine cannot boot. */
int template_get(struct template *template, const struct parts *parts, struct error *error);
