#!/usr/bin/env bats
# make install, uninstall and dist, from the build at hand. tests/install/clean starts afresh.
# shellcheck disable=SC2016 # the quoted code is for make and other shells

load ../helpers

setup() {
    common_setup
    [[ -O $SBX_BUILD/common/libsbx.a ]] || skip "the build is another user's"
    STAGE="$BATS_TEST_TMPDIR/a stage"
    PREFIX=$(sed -n 's/^prefix = //p' "$SBX_BUILD/Makefile")
}

teardown() {
    common_teardown
}

in_build() {
    make -s --no-print-directory -C "$SBX_BUILD" "$@"
}

# The stage takes the prefix's place, and the source and the build are covered.
try_installed() {
    need man script zsh fish
    need_gvisor
    is_root || skip "only root can mount"
    [[ -d $PREFIX && $PREFIX != /usr ]] || skip "cannot mount over '$PREFIX'"
    [[ -e $SBX_BUILD/guest/kernel && -e $SBX_BUILD/js/deno && -e $SBX_BUILD/sbx-wasm ]] ||
        missing "run ./setup --all"
    in_build install DESTDIR="$STAGE"
    unshare --mount bash -ec '
        exec <"$SBX_SOURCE/tests/install/try"
        mount -t tmpfs none "$SBX_BUILD"
        mount -t tmpfs none "$SBX_SOURCE"
        mount --bind "$1$2" "$2"
        mount -t tmpfs none /tmp
        cd /tmp && install -m 755 /dev/stdin try && install -d -o 54321 home
        exec setpriv --reuid 54321 --regid 54321 --clear-groups env -i HOME=/tmp/home \
            PATH="$2/bin:/usr/bin:/bin" XDG_DATA_DIRS="$2/share:/usr/share" \
            ZSH_FUNCTIONS="$2/share/zsh/site-functions" SBX_VM_BOOT_TIMEOUT=2m ./try "$3" </dev/null
    ' - "$STAGE" "$PREFIX" "$1"
}

@test "installed, all five tiers run for an ordinary user" {
    try_installed tiers
}

@test "installed, man finds every page" {
    try_installed manual
}

@test "installed, bash, zsh and fish find the completions" {
    try_installed completion
}

@test "all that is installed is under the prefix, readable, and neither setuid nor open to others" {
    (umask 077 && in_build install DESTDIR="$STAGE")
    [[ -x $STAGE$PREFIX/bin/sbx-run && -x $STAGE$PREFIX/share/sbx/examples/grade ]]
    same "$(find "$STAGE" ! -type d ! -path "$STAGE$PREFIX/*")" ''
    same "$(find "$STAGE" -type f ! -perm 644 ! -perm 755)" ''
    contains "$(<"$STAGE$PREFIX/share/sbx/sbx.apparmor")" "profile sbx \"$PREFIX/bin/{"
    not grep -rlF "$STAGE" "$STAGE"
}

@test "uninstall removes every file and sbx's own folders, and spares what is not ours" {
    in_build install DESTDIR="$STAGE"
    in_build uninstall DESTDIR="$STAGE"
    same "$(find "$STAGE" -mindepth 1 \( ! -type d -o -name 'sbx*' \) -printf '%P\n')" ''

    in_build install DESTDIR="$STAGE"
    touch "$STAGE$PREFIX/libexec/sbx/mine"
    in_build uninstall DESTDIR="$STAGE"
    same "$(find "$STAGE" ! -type d)" "$STAGE$PREFIX/libexec/sbx/mine"
}

@test "another prefix at install time compiles the programs' paths again" {
    local plan=(--dry-run --assume-old config.h common/base/install.o)
    lacks "$(in_build "${plan[@]}")" install.c
    contains "$(in_build "${plan[@]}" prefix=/elsewhere | grep install.c)" /elsewhere/libexec/sbx
}

@test "the tarball has every file of the repository" {
    need git
    git -C "$SBX_SOURCE" ls-files --error-unmatch setup &>/dev/null || skip "not a git checkout"
    in_build distdir distdir="$PWD/dist"
    git -C "$SBX_SOURCE" ls-files -- . ':!.*' | sort >tracked
    find dist -type f -printf '%P\n' | sort >distributed
    same "$(comm -23 tracked distributed)" ''
}

@test "the packages have the tools' version" {
    local version
    version=$(sed -n '1s/^sbx (\(.*\)) .*/\1/p' "$SBX_SOURCE/debian/changelog")
    same "$(sbx-run --version | sed -n '1s/.* //p')" "$version"
}
