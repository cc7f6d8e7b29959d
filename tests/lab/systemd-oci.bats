# sbx-oci under Podman as distributions set it up: with systemd, cgroup v2 and AppArmor.
# shellcheck disable=SC2016,SC2154

load cgroup
load ../image/images

setup() {
    lab_setup
    install -D "$SBX_SOURCE/examples/podman.conf" /etc/containers/containers.conf.d/sbx.conf
    printf '%s\n' '[containers]' 'log_driver = "k8s-file"' '[engine]' 'events_logger = "none"' \
        >/etc/containers/containers.conf.d/lab.conf
    ROOTFS=$(mktemp -d /tmp/rootfs.XXXXXX)
    tar -C "$ROOTFS" -xpf "$(busybox_layer)"
}

# limited_box PREFIX...
limited_box() {
    local podman=("$@" podman --runtime sbx-oci)
    "${podman[@]}" run -d --name box --network none --memory 48m --memory-swap 48m --pids-limit 30 \
        --rootfs "$ROOTFS" sleep 1000
    run -137 "${podman[@]}" exec box sh -c 'cat /sys/fs/cgroup/pids.max /proc/self/attr/current
        exec dd if=/dev/zero of=/dev/null bs=96M count=1'
    same "${lines[0]}" 30
    [[ $(find "$TOP" -path '*/libpod-*.scope/container') ]]
    contains "$("$@" sbx-ls -o command)" "sleep 1000"
    "${podman[@]}" pause box
    "${podman[@]}" rm --force --time 0 box
    same "$(find "$TOP" -path '*/libpod-*.scope/container' 2>/dev/null)" ""
}

@test "root's container has a scope, its limits, and Podman's AppArmor profile" {
    limited_box env -u SBX_STATE_DIR
    contains "$output" containers-default
}

@test "an ordinary user's container has a scope and its limits" {
    systemctl start user@1000
    chown -R lab: "$ROOTFS"
    limited_box "${AS_LAB[@]}" XDG_RUNTIME_DIR=/run/user/1000 \
        DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus systemd-run --user --quiet --scope
}
