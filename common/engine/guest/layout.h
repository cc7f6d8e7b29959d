/* The command's view, from both sides: what the jail exports, and how the guest mounts it. */
#pragma once

#include "base/error.h"
#include "core/view/view.h"
#include "engine/guest/wire/link.h"

/* Adds the view beneath JAIL_EXPORT, except what the guest makes itself. Refuses a grant that
 * cannot be shared with a guest. `guest` names the kind of guest in messages. */
int layout_export(const struct view *commands, struct view *jail, const char *guest,
                  struct error *error);

/* Adds the file behind each of the launch's streams that is an input from a named regular file. */
void layout_stream_files(struct view *jail, const struct launch *launch);

/* Whether the export holds files that the user works on, and whether any can be written. */
bool layout_has_live_files(const struct view *jail);
bool layout_has_writable_files(const struct view *jail);

enum root_kind layout_root_kind(const struct view *commands);

/* Queues the FRAME_STEPs that build the view in the guest. */
void layout_send(const struct view *commands, bool root_is_export, struct link *link);
