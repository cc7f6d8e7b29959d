# Who runs the measured commands, and the idle sandboxes that some rows need.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

idle=()

accounts() {
    ((EUID != 0)) || echo root
    echo user
}

# enter_account ACCOUNT: enters its empty folder. "${as[@]}" COMMAND then runs as it.
enter_account() {
    local folder=$scratch/$1
    mkdir -p "$folder"/{home,work,out}
    mkdir -m 700 "$folder/state"
    # shellcheck disable=SC2034 # for the other files
    out=$folder/out
    as=(env)
    if [[ $1 == user ]] && ((EUID == 0)); then
        need setpriv
        chown -R nobody: "$folder"
        as+=(-u XDG_RUNTIME_DIR -u DBUS_SESSION_BUS_ADDRESS
            setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
    fi
    export HOME=$folder/home SBX_STATE_DIR=$folder/state SBX_CACHE_DIR=$folder/cache
    export SBX_STORE_DIR=$folder/store
    cd "$folder/work" || return
    "${as[@]}" sbx-run true || die "sbx-run does not work as $1"
}

# start_idle COUNT: starts sleeping sandboxes until COUNT run. Their runners are in $idle.
start_idle() {
    local deadline=$((SECONDS + 120))
    while ((${#idle[@]} < $1)); do
        "${as[@]}" sbx-run sleep 30m </dev/null >/dev/null &
        idle+=($!)
    done
    until (($("${as[@]}" sbx-ls --json | jq 'map(select(.processes == 1)) | length') == $1)); do
        ((SECONDS < deadline)) || die "$1 sandboxes did not start"
        sleep 0.2
    done
}

stop_idle() {
    ((${#idle[@]})) || return 0
    kill "${idle[@]}" || true
    wait "${idle[@]}" || true
    idle=()
}
