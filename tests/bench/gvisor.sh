# The rows for the gvisor tier.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

row_gvisor() {
    # The peer is Debian's runsc.
    local runsc=/usr/bin/runsc tier=(sbx-run --tier gvisor)
    if [[ ! -x $runsc ]] || ! "${as[@]}" "${tier[@]}" true 2>/dev/null; then
        record_skip 'gVisor start' 'needs ./setup --gvisor and the package runsc'
        return
    fi
    local peer=("$runsc" --rootless --ignore-cgroups --network=none --root "$out/runsc" "do")
    measure 10 "$(words "${tier[@]}" true)" "$(words "${peer[@]}" true)"
    record 'gVisor start' seconds "${medians[0]}" 'runsc do' "${medians[1]}" 0.7
    measure 3 "$(words "${tier[@]}" /usr/bin/python3 -c pass)" '/usr/bin/python3 -c pass'
    record 'gVisor: python3 -c pass' seconds "${medians[0]}" bare "${medians[1]}" null
}
