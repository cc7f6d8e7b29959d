#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "vm.h"

#define DRIVER "sys/bus/virtio/drivers/virtio_blk"

enum { LOOP_MAJOR = 7, LOOP_COUNT = 8 };

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static struct strings drives; /* the names of their devices */

/* Takes the last drive off the list, and returns the path of its device. */
static char *take_last_drive(void)
{
    free(take_pointer(&drives.items[--drives.count]));
    return xasprintf(OWN_DEVICES "/vd%c", (int)('a' + drives.count));
}

static int open_last_drive(void)
{
    if (!drives.count)
        return -1;
    AUTO_FREE char *device = take_last_drive();
    AUTO_CLOSE int drive = open(device, O_RDONLY | O_DIRECT | O_CLOEXEC);

    return drive < 0 || unlink(device) < 0 ? -1 : take_fd(&drive);
}

int drives_detach(struct error *error)
{
    AUTO_CLOSEDIR DIR *bound = open_folder(AT_FDCWD, DRIVER);

    for (const struct dirent *entry; bound && (entry = next_entry(bound));)
        if (after_prefix(entry->d_name, "virtio"))
            strings_add(&drives, entry->d_name);
    if (drives.count)
        qsort(drives.items, drives.count, sizeof(char *), compare_names);
    AUTO_CLOSE int buffer = open_last_drive();

    if (buffer < 0) {
        fail(error, "cannot open a virtio drive");
        return error_remedy(error, KERNEL_REMEDY);
    }
    for (size_t i = 0; i < drives.count; i++)
        if (write_file(AT_FDCWD, DRIVER "/unbind", "%s", drives.items[i]) < 0)
            return fail_errno(error, "cannot detach a drive");
    return take_fd(&buffer);
}

static int make_device(const struct start *start, const char *name, mode_t type, dev_t number)
{
    AUTO_FREE char *path = xasprintf("/dev/%s", name);

    return mknod(path, type | 0660, number) < 0 ? -1 : chown(path, start->uid, start->gid);
}

/* A device that this kernel lacks is left out. */
static int show_device(const struct start *start, const char *name)
{
    AUTO_FREE char *own = xasprintf(OWN_DEVICES "/%s", name);
    struct stat status;

    return stat(own, &status) < 0
               ? 0
               : make_device(start, name, status.st_mode & S_IFMT, status.st_rdev);
}

/* What root needs in order to mount images and make networks. */
static int show_root_devices(const struct start *start)
{
    if (mkdir("/dev/net", 0755) < 0 || show_device(start, "net/tun") < 0 ||
        show_device(start, "fuse") < 0 || show_device(start, "loop-control") < 0)
        return -1;
    for (unsigned i = 0; i < LOOP_COUNT; i++) {
        AUTO_FREE char *name = xasprintf("loop%u", i);

        if (make_device(start, name, S_IFBLK, makedev(LOOP_MAJOR, i)) < 0)
            return -1;
    }
    return 0;
}

/* Takes the last drive off the list, and its device out of those that the program gets. A kernel
 * without EROFS is left with the shared files. */
static int mount_image_disk(void)
{
    AUTO_FREE char *device = take_last_drive();

    if (mkdir(IMAGE_DISK, 0755) < 0 ||
        (mount(device, IMAGE_DISK, "erofs", MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) < 0 &&
         (errno != ENODEV || rmdir(IMAGE_DISK) < 0)))
        return -1;
    return unlink(device);
}

int drives_attach(const struct guest *guest, struct error *error)
{
    if (guest->start.root && show_root_devices(&guest->start) < 0)
        return fail_errno(error, "cannot make root's devices");
    if (!drives.count)
        return 0;
    for (size_t i = 0; i < drives.count; i++)
        if (write_file(AT_FDCWD, DRIVER "/bind", "%s", drives.items[i]) < 0)
            return fail_errno(error, "cannot attach drive %zu", i + 1);
    if (guest->start.has_image_disk && mount_image_disk() < 0)
        return fail_errno(error, "cannot mount the image's disk");
    AUTO_CLOSEDIR DIR *devices = open_folder(AT_FDCWD, OWN_DEVICES);

    for (const struct dirent *entry; devices && (entry = next_entry(devices));)
        if (after_prefix(entry->d_name, "vd") && show_device(&guest->start, entry->d_name) < 0)
            return fail_errno(error, "cannot make '/dev/%s'", entry->d_name);
    return 0;
}

/* This leaves a journal clean even where the mount is busy. */
static void make_read_only(const char *devices)
{
    FILE *table = setmntent("/proc/mounts", "re");

    for (const struct mntent *entry; table && (entry = getmntent(table));)
        if (after_prefix(entry->mnt_fsname, devices))
            mount(NULL, entry->mnt_dir, NULL, MS_REMOUNT | MS_RDONLY, NULL);
    if (table)
        endmntent(table);
}

void drives_flush(const struct guest *guest)
{
    /* Images first, since one may lie on a drive. */
    if (guest->start.root)
        make_read_only("/dev/loop");
    if (drives.count)
        make_read_only("/dev/vd");
    if (drives.count || guest->start.root)
        sync();
}
