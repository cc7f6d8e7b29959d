# The rows for sbx-vm.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

# Sets $vm to sbx-vm with the acceleration that it would choose, and makes its template.
# Fails, after recording a skip of WORK, if it cannot run.
enter_vm() {
    if ! "${as[@]}" sbx-vm --report "$out/vm.json" true 2>/dev/null; then
        record_skip "$1" 'sbx-vm cannot run'
        return 1
    fi
    accel=$(jq -r .accel "$out/vm.json")
    vm=(sbx-vm --accel "$accel")
}

# Puts Debian's cloud kernel, and an init that only reboots, in $scratch/plain.
make_plain_guest() {
    local package folder=$scratch/plain
    [[ ! -d $folder ]] || return 0
    need cc apt-get dpkg-deb
    package=$(LC_ALL=C apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2 }')
    mkdir "$folder"
    (cd "$folder" && apt-get -qq download "$package" 2>"$out/log") ||
        die "cannot download Debian's cloud kernel: $(<"$out/log")"
    dpkg-deb -x "$folder"/*.deb "$folder/package"
    install -m 644 "$folder"/package/boot/vmlinuz-* "$folder/kernel"
    cc -static -x c -o "$folder/init" - <<<'#include <sys/reboot.h>
int main(void) { return reboot(RB_AUTOBOOT); }'
    "$here/../../build-aux/pack-init" "$folder/init" >"$folder/initramfs"
}

# Sets $peer to the whole command for a plain boot with the same acceleration and size.
plain_qemu() {
    local options='console=ttyS0 quiet reboot=t panic=-1' cpu=host
    make_plain_guest
    if [[ $accel == tcg ]]; then
        # Without the counter's rate one boot in ten hangs while it calibrates.
        cpu=max
        options+=" $("${as[@]}" "${vm[@]}" grep -o 'tsc_early_khz=[0-9]*' /proc/cmdline)"
    fi
    peer=(timeout 60 qemu-system-x86_64 -machine microvm -accel "$accel" -cpu "$cpu" -m 2G
        -nodefaults -no-user-config -display none -no-reboot -serial null
        -kernel "$scratch/plain/kernel" -initrd "$scratch/plain/initramfs" -append "$options")
}

row_vm-start() {
    enter_vm 'VM start' || return 0
    plain_qemu
    measure 3 "${vm[*]} true" "${vm[*]} --cold true" "$(words "${peer[@]}")"
    record "VM start, warm ($accel)" seconds "${medians[0]}" 'plain QEMU' "${medians[2]}" 0.08
    record "VM start, warm ($accel)" seconds "${medians[0]}" '--cold' "${medians[1]}" 0.3
    record "VM start, cold ($accel)" seconds "${medians[1]}" 'plain QEMU' "${medians[2]}" 0.35
}

# In tenths of a second.
cpu_of_all() {
    "${as[@]}" sbx-ls --json | jq 'map(.cpu_seconds) | add * 10 | floor'
}

row_vm-memory() {
    local count=$((20 / shrink)) n before=-100
    enter_vm "PSS, $count idle VMs" || return 0
    for ((n = 0; n < count; n++)); do
        "${as[@]}" "${vm[@]}" sleep 30m </dev/null >/dev/null &
        idle+=($!)
    done
    # They have started when together they use under a tenth of a CPU.
    until sleep 3 && (($(cpu_of_all) - before < 3)); do
        before=$(cpu_of_all)
    done
    kill -0 "${idle[@]}" || die "a VM did not start"
    record_memory "PSS, $count idle VMs ($accel)" 2 $((35 * 1024 * 1024))
    stop_idle
}

# compare_in_vm WORK SCRIPT: the script with sbx-vm in place of "@", and without.
compare_in_vm() {
    local rounds=$((rounds < 3 ? rounds : 3))
    measure 1 "$(words bash -o pipefail -c "${2/@/${vm[*]} -w}")" \
        "$(words bash -o pipefail -c "${2/@/}")"
    record "VM: $1 ($accel)" seconds "${medians[0]}" 'bare' "${medians[1]}" null
}

row_vm-work() {
    local size=$((256 / shrink)) files=$((10000 / shrink))
    local source="dd if=/dev/zero bs=128K count=$((size * 8)) status=none"
    local sink='dd of=/dev/null bs=128K status=none'
    enter_vm 'work in a VM' || return 0
    need cc /usr/bin/python3
    "${as[@]}" mkdir -p "$out/vm/files"
    (
        cd "$out/vm" || exit
        printf '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n' >hello.c
        head -c $((files * 1000)) /dev/zero | split -b 1000 -a 4 - files/
        compare_in_vm 'python3 -c pass' '@ /usr/bin/python3 -c pass'
        compare_in_vm 'small compile' '@ cc -O2 -o hello hello.c'
        compare_in_vm "$size MiB out" "@ $source | $sink"
        compare_in_vm "$size MiB in and out" "$source | @ cat | $sink"
        rounds=1 compare_in_vm "$files files read" "@ sh -c 'cat files/*' >/dev/null"
    )
}
