# The host folders that the guest mounts at their own paths, besides /usr and /etc.
# shellcheck shell=bash

shares=()

# Would a mount here hide something that the guest needs?
is_guests_own() {
    case $1/ in
    // | /tmp/ | /run/ | /var/ | /var/tmp/ | /home/ | /home/lab/ | /scratch/) ;;
    /dev/ | /dev/shm/ | /proc/* | /sys/* | /run/lab/*) ;;
    *) return 1 ;;
    esac
}

is_shared() {
    local parent
    for parent in /usr /etc /bin /sbin /lib /lib64 "${shares[@]}"; do
        [[ $1/ == "$parent"/* ]] && return
    done
    return 1
}

# Add a folder, or fail if the guest has its own. One that is reached through a
# link goes in under both names, since a build records either.
share() {
    local real given
    real=$(realpath -- "$1")
    given=$(CDPATH='' cd -- "$1" && pwd)
    is_guests_own "$real" && return 1
    shares+=("$real")
    is_guests_own "$given" || shares+=("$given")
}

# Add the defaults for the source tree $1, then drop what a parent already shows.
settle_shares() {
    local folder sorted
    for folder in /opt "$1" "$1/build" "$PWD"; do
        if [[ -d $folder ]]; then
            share "$folder" || true
        fi
    done
    mapfile -d '' sorted < <(printf '%s\0' "${shares[@]}" | LC_ALL=C sort -z)
    shares=()
    for folder in "${sorted[@]}"; do
        is_shared "$folder" || shares+=("$folder")
    done
}
