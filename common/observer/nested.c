#include "observer/nested.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "core/seccomp/program.h"
#include "observer/fixup.h"

static const int xattr_calls[] = {SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr};

static int mounter = -1;

int nested_start(const struct jail_plan *plan, struct error *error)
{
    AUTO_CLOSE int theirs = -1;

    /* There /proc is read-only, so no id map could be written. */
    if (identity_keeps_root(plan->identity))
        return fail(error, "cannot use --nested as root where a grant cannot be id-mapped; run as "
                           "an ordinary user, or from a file system such as ext4");
    if (view_has_beneath(plan->view, "/proc"))
        return fail(error, "--nested does not go with --hide in /proc");
    pid_t child = socket_pair(&mounter, &theirs) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ? -1 : fork();

    if (child == 0)
        mounter_serve(plan, theirs);
    return child < 0 ? fail_errno(error, "cannot start the process that mounts for --nested") : 0;
}

int nested_socket(void)
{
    return mounter;
}

/* Stops a mount() that makes a file system. The kernel drops the upper half of the flags if it is
 * MS_MGC_VAL, which has some of the bits that would otherwise ask for a change of propagation. */
static void add_mount_rule(struct sock_fprog *program)
{
    const struct sock_filter code[] = {
        JUMP(BPF_JEQ, SYS_mount, 0, 7),
        LOAD(args[3]),
        JUMP(BPF_JSET, MS_REMOUNT | MS_BIND | MS_MOVE, 4, 0),
        STATEMENT(BPF_ALU | BPF_AND | BPF_K, MS_MGC_MSK),
        JUMP(BPF_JEQ, MS_MGC_VAL, 1, 0),
        JUMP(BPF_JSET, MS_SHARED | MS_SLAVE | MS_PRIVATE | MS_UNBINDABLE, 1, 0),
        RETURN(SECCOMP_RET_USER_NOTIF),
        RETURN(SECCOMP_RET_ALLOW),
    };

    for (size_t i = 0; i < COUNT(code); i++)
        program_add(program, code[i]);
}

/* The mode of openat2() lies in memory, so the other filters with a guard deny that call. */
static bool guards_modes(void)
{
    return fixup.plan->filter != &namespace_filters[GUARD_NONE];
}

void nested_add_rules(struct sock_fprog *program)
{
    if (guards_modes())
        program_stop_call(program, SYS_openat2);
    add_mount_rule(program);
    program_stop_call(program, SYS_fsopen);
    for (size_t i = 0; i < COUNT(xattr_calls); i++)
        program_stop_call(program, xattr_calls[i]);
}

/* Only a task itself can change its capabilities, so the answer holds while it waits. */
static bool may_have(const struct seccomp_notif *call, unsigned capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, (int)call->pid};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

    return syscall(SYS_capget, &header, sets) < 0 ||
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* The program can kill the mounter, and then these calls fail with `otherwise`. */
static void pass_on(const struct seccomp_notif *call, bool is_wanted, int otherwise)
{
    if (!is_wanted || socket_send(mounter, call, sizeof(*call), &fixup.listener, 1) < 0)
        call_answer(call, otherwise);
}

static bool sets_xattr(int number)
{
    for (size_t i = 0; i < COUNT(xattr_calls); i++)
        if (number == xattr_calls[i])
            return true;
    return false;
}

bool nested_take_call(const struct seccomp_notif *call)
{
    const int number = call->data.nr;

    if (number == SYS_mount || number == SYS_fsopen)
        pass_on(call, true, EPERM);
    else if (number == SYS_openat2 && guards_modes())
        pass_on(call, may_have(call, CAP_SYS_ADMIN), ENOSYS);
    /* A new user namespace grants the right to set file capabilities. */
    else if (sets_xattr(number) && may_have(call, CAP_SETFCAP))
        call_answer(call, EOPNOTSUPP);
    else
        return false;
    return true;
}
