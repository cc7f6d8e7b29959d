#!/usr/bin/env bats
# A newcomer's way: git clone, the README's first command, and make install.

load root

setup_file() {
    new_root
    add_packages sudo
    echo 'user ALL=(ALL) NOPASSWD: ALL' >"$ROOT/etc/sudoers.d/user"
    git clone -q "file://$SBX_SOURCE" "$ROOT/home/user/sbx"
    as_root 'chown -R user: ~user/sbx; rm -r /var/lib/apt/lists/*'
}

@test "the README's first command works with nothing but sudo installed" {
    not as_root 'command -v cc || command -v make'
    run -0 as_user "cd sbx; $(grep -m1 '^    ' "$ROOT/home/user/sbx/README")"
    [[ ${lines[-1]} == 'Linux '*' GNU/Linux' ]]
}

@test "setup adds the engines, and make installs them" {
    lend_parts
    as_user "cd sbx; ./setup --gvisor --vm --wasm --js $PARTS; sudo make install"
    remove_source
    same "$(as_user 'command -v sbx-vm')" /usr/local/bin/sbx-vm
}

@test "all five tiers run" {
    try tiers
}

@test "man and tab completion work" {
    add_shells
    try manual
    # Debian's fish looks in /usr/local only if XDG_DATA_DIRS names it.
    as_user 'mkdir -p .config/fish; echo >.config/fish/config.fish \
        set -a fish_complete_path /usr/local/share/fish/vendor_completions.d'
    try completion
}
