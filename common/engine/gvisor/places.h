/* Where things are, for gVisor. */
#pragma once

/* In the jail. */
#define JAIL_RUNSC "/gvisor/runsc"
#define JAIL_SIDECARS "/gvisor/gvisor-bin"
#define JAIL_BUNDLE "/gvisor/bundle"
#define JAIL_STATE "/tmp/runsc"

/* In JAIL_GUEST, the stage: that is the bundle's root, and the first root of our init. */
#define STAGE_INIT "/init"
#define STAGE_LINK_FOLDER "/link"
#define STAGE_LINK STAGE_LINK_FOLDER "/socket"
#define STAGE_PRELOAD_LIST "/ld.so.preload"

/* In the command's view, for cmd/libexec/guest/gvisor/statx.c. The list is empty until init mounts
 * on it. */
#define STATX_LIBRARY "/dev/.sbx-statx.so"
#define PRELOAD_LIST "/etc/ld.so.preload"
