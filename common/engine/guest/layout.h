/* The command's view, from both sides: what the jail exports, and how the guest mounts it. */
#pragma once

#include "base/error.h"
#include "core/view/view.h"
#include "engine/guest/wire/link.h"

/* Adds the view beneath JAIL_EXPORT, less what the guest has of its own. Refuses a grant that
 * cannot cross to a guest, which the message calls `guest`. */
int layout_export(const struct view *commands, struct view *jail, const char *guest,
                  struct error *error);

/* Adds the files behind those standard streams that are input files with a name. */
void layout_stream_files(struct view *jail);

/* Whether the guest will need the export LIVE_TAG. */
bool layout_has_live_files(const struct view *jail);

enum root_kind layout_root_kind(const struct view *commands);

/* Queues the FRAME_STEPs that build the view in the guest. */
void layout_send(const struct view *commands, bool root_is_export, struct link *link);
