/* The command's view, from both sides: what the jail exports, and how the guest mounts it. */
#pragma once

#include "base/error.h"
#include "engine/vm/wire/link.h"
#include "view/view.h"

/* Adds the view beneath JAIL_EXPORT, less what the guest has of its own. Refuses a grant that
 * cannot cross to a guest. */
int layout_export(const struct view *commands, struct view *jail, struct error *error);

/* Shows the jail the host's resolv.conf, and the guest one that it can use. */
void layout_resolver(struct view *jail);

/* Adds the files behind those standard streams that are input files with a name. */
void layout_stream_files(struct view *jail);

/* Whether the guest will need the export LIVE_TAG. */
bool layout_has_live_files(const struct view *jail);

/* Queues the FRAME_STEPs that build the view in the guest. */
void layout_send(const struct view *commands, struct link *link);
