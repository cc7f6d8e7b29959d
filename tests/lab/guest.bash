# What the lab's tests of the kernel and its security modules share.
#
# shellcheck shell=bash disable=SC2034,SC2154

# shellcheck source=tests/helpers.bash
source "${BASH_SOURCE[0]%/*}/../helpers.bash"

# Enters $DISK, an empty folder on ext4. $RAM is one on tmpfs. Anyone can reach both.
guest_setup() {
    [[ ${SBX_LAB-} == 1 ]] || skip "only in the lab"
    common_setup
    DISK=$(mktemp -d /scratch/test.XXXXXX)
    RAM=$(mktemp -d /tmp/test.XXXXXX)
    chmod 755 "$DISK" "$RAM"
    REPORT=$(mktemp -d /tmp/report.XXXXXX)/report.json
    chmod 777 "${REPORT%/*}"
    cd "$DISK" || return
}

guest_teardown() {
    common_teardown
    rm -rf "$DISK" "$RAM" "${REPORT%/*}"
}

AS_LAB=(setpriv --reuid lab --regid lab --init-groups env -u SBX_STATE_DIR -u SBX_CACHE_DIR
    -u SBX_STORE_DIR HOME=/home/lab USER=lab)

# as root|lab COMMAND...
as() {
    if [[ $1 == root ]]; then
        "${@:2}"
    else
        "${AS_LAB[@]}" "${@:2}"
    fi
}

# follow MESSAGE: runs the command that the message suggests. Root has no need of sudo.
follow() {
    contains "$1" ', run: ' || return
    sh -c 'sudo() { "$@"; }; '"${1#*, run: }"
}
