# The home folder in which the real projects are built, as a developer's would be laid out.
# shellcheck shell=bash

# shellcheck disable=SC2034 # for run and fetch
readonly all_rows=(pytest uv npm pnpm cargo go maven gradle sanitizers postgresql chromium codex)

# Prints the folder that is kept between runs. It has home/, and the projects' sources in sources/.
real_cache() {
    realpath -m -- "${SBX_BUILD_CACHE:-${XDG_CACHE_HOME:-${HOME-}/.cache}/sbx-build}/real"
}

# enter_home FOLDER: from here on, programs keep their settings and caches there. Of the caller's
# own toolchains only Go and Rust stay on PATH, since Debian's are too old or absent.
enter_home() {
    local program path=$1/.local/bin:$1/.npm-global/bin:$1/.local/opt/gradle/bin
    for program in go cargo; do
        program=$(command -v "$program") && path+=:${program%/*}
    done
    [[ ! -d $HOME/.rustup ]] || export RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
    unset XDG_{CACHE,CONFIG,DATA,STATE}_HOME CARGO_HOME GO{PATH,CACHE,MODCACHE} GRADLE_USER_HOME
    export HOME=$1 PATH=$path:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin LC_ALL=C.UTF-8
    # Java takes the home folder from the account, not from HOME.
    export JAVA_TOOL_OPTIONS="-Duser.home='$1'"
}
