#!/usr/bin/env bats
# The tarball, without autotools, built in its source folder and installed in the user's home.
# shellcheck disable=SC2016 # the quoted code is for the user's shell

load root

SETTINGS='PATH=~/"my tools/bin:$PATH" XDG_DATA_DIRS=~/"my tools/share:/usr/share"'
SETTINGS+=' ZSH_FUNCTIONS=~/"my tools/share/zsh/site-functions"'

setup_file() {
    new_root
    add_packages "$(grep -v '^auto' "$SBX_SOURCE/build-aux/packages" | xargs)" erofs-utils \
        qemu-system-x86
    unpack_tarball
    lend_parts
}

@test "it builds, and installs under a prefix that configure never saw" {
    not as_root 'command -v autoconf'
    as_user "cd sbx; ./configure -q $PARTS; make -s -j$(nproc)"
    as_user 'cd sbx; make -s install prefix="$HOME/my tools"'
    remove_source
    [[ -x "$ROOT/home/user/my tools/bin/sbx-vm" ]]
}

@test "all five tiers run" {
    try tiers "$SETTINGS"
}

@test "man and tab completion work" {
    add_shells
    try manual "$SETTINGS"
    try completion "$SETTINGS"
}
