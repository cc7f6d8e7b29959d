/* For --nested: a second copy of the view's mounts, which no process can reach or drop.
 *
 * The kernel refuses to rename or remove a file only if it is a mount point in the caller's own
 * mount namespace. A program could keep a descriptor of a writable folder, call pivot_root() in a
 * namespace of its own, and unmount the old root with all that protects the folder.
 *
 * But pivot_root() replaces only the topmost mount on "/", and each new namespace is a copy of all
 * mounts, with each one locked to its parent. So the spare copy lies beneath the root:
 *
 *     /   the view                  pivot_root() can replace it, but never uncover the next
 *     /   a tmpfs
 *           /spare   the view again
 *
 * The filter denies the flags that make a namespace in any other way than by copying. */
#pragma once

#include "base/error.h"

/* For init, in the finished view. Also makes the mounts shared, so that those of cover.h reach the
 * spare copy and the program's namespaces. */
int spare_mounts_make(struct error *error);
