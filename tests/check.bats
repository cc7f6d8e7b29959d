#!/usr/bin/env bats
# sbx-check: the survey, the advice, the audit and the self-test.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers

setup() {
    common_setup
    need jq
    export HOME=$BATS_TEST_TMPDIR/home TMPDIR=$BATS_TEST_TMPDIR/t
    KIT=$BATS_TEST_TMPDIR/kit
    mkdir "$HOME" "$TMPDIR"
    unset DOCKER_HOST CONTAINER_HOST SSH_AUTH_SOCK KUBECONFIG NO_COLOR
}

teardown() {
    common_teardown
}

# is FILTER EXPECTED: about the JSON in $output.
is() {
    same "$(jq -r "$1" <<<"$output" | xargs -d '\n')" "$2"
}

# kit [TOOL]...: a copy of sbx-check that has only those runners beside it.
kit() {
    mkdir -p "$KIT"
    cp "$SBX_BUILD/sbx-check" "$KIT"
    for tool; do
        [[ -x $SBX_BUILD/$tool ]] || missing "$tool is not built"
        ln -s "$SBX_BUILD/$tool" "$KIT"
    done
}

# fake TOOL CODE: a runner with no walls. CODE runs first, with the options in $options, and may
# change $tier and $extra of the report.
fake() {
    kit
    rm -f "$KIT/$1"
    cat >"$KIT/$1" <<END
#!/bin/bash
options=" \$* " extra=
while [[ \$1 != -- ]]; do
    case \$1 in --report) report=\$2 ;; --tier) tier=\$2 ;; esac
    shift
done
shift
$2
"\$@"
printf '{"tier": "%s", %s "verdict": "exited", "exit_code": %d}' "\$tier" "\$extra" \$? >"\$report"
END
    chmod +x "$KIT/$1"
}

# A host with the process tier, gVisor, and a VM with that acceleration.
fake_host() {
    fake sbx-run ''
    fake sbx-vm "extra='\"accel\": \"$1\",'"
}

# need_tier TIER[,TIER]...
need_tier() {
    local -A parts=([vm]=guest/kernel [wasm]=sbx-wasm [js]=js/deno)
    local tier
    for tier in ${1//,/ }; do
        [[ -e $SBX_BUILD/${parts[$tier]} ]] || missing "the $tier tier is not built: run ./setup --all"
    done
    [[ $1 != *vm* ]] || need qemu-system-x86_64
}

nothing_left() {
    [[ ! $(find "$TMPDIR" "$SBX_CACHE_DIR" -mindepth 1) ]]
}

# on_terminal COLUMNS COMMAND
on_terminal() {
    SHELL=/bin/sh TERM=xterm script -qec "stty cols $1; $2" /dev/null | tr -d '\r'
}

make_socket() {
    need python3
    mkdir -p "${1%/*}"
    (cd "${1%/*}" && python3 -c 'import socket, sys
socket.socket(socket.AF_UNIX).bind(sys.argv[1])' "${1##*/}")
}

# finds SEVERITY KIND SUBJECT OPTION...
finds() {
    run "-$([[ $1 == serious ]] && echo 1 || echo 0)" sbx-check --json --audit "${@:4}"
    jq -e --args '.findings | any([.severity, .kind, .subject] == $ARGS.positional)' -- \
        "${@:1:3}" <<<"$output" >/dev/null || fail "no finding '${*:1:3}' in: $output"
}

# clear_of KIND OPTION...
clear_of() {
    run -0 sbx-check --json --audit "${@:2}"
    is "[.findings[] | select(.kind == \"$1\")] | length" 0
}

@test "the survey agrees with the runners, has a remedy for each miss, and leaves nothing" {
    run -0 sbx-check --json
    is '.version, (.tiers | keys_unsorted[])' '1 process gvisor vm wasm js'
    is '.tiers.process | .available, .engine_version' "true $(uname -r)"
    is '.features | .user_namespaces, .proc, .seccomp | .available' 'true true true'
    is '[.tiers[], .features[] | .available == (.remedy == null and .reason == null)] | all' true
    is '[.tiers[] | select(.available).engine_version | test("[0-9]")] | all' true
    for pair in memory:--memory=64M cpu:--cpus=1 io:--io-bps=1M; do
        is ".features.cgroup_${pair%:*}.available" \
            "$(sbx-run "${pair#*:}" true 2>/dev/null && echo true || echo false)"
    done
    sbx-run --report report.json true
    is .features.landlock.available "$(jq .enforced.landlock report.json)"
    nothing_left
    same "$(sbx-ls -q)" ''
}

@test "the cgroups that it makes are removed" {
    need strace
    need_cgroup pids
    strace -f -o trace -e trace=mkdir,mkdirat sbx-check --require cgroup_pids
    grep -o '/sys/fs/cgroup[^"]*/sbx-[0-9a-f]*"' trace | tr -d '"' >made
    [[ -s made ]]
    while read -r folder; do
        [[ ! -e $folder ]]
    done <made
}

@test "the table shows versions, emulation, and a missing runner with its remedy" {
    fake_host tcg
    run -0 "$KIT/sbx-check"
    grep -Eq "^process +yes +Linux $(uname -r)" <<<"$output"
    grep -Eq '^vm +yes .*emulated: less speed and weaker isolation' <<<"$output"
    grep -A2 '^wasm  *no ' <<<"$output" | grep -q 'remedy: .*setup --wasm'
    lacks "$output" $'\e'
    fake_host kvm
    "$KIT/sbx-check" | grep -Eq '^vm +yes .*on KVM'
}

@test "--require is silent when met, and otherwise gives 1 and the runner's remedy" {
    run -0 sbx-check --require process,seccomp --require proc
    same "$output" ''
    SBX_RUNSC=/nowhere run -1 --separate-stderr sbx-check --require process --require gvisor
    same "$output ${#stderr_lines[@]}" ' 1'
    contains "$stderr" 'gvisor is not available'
    contains "$stderr" SBX_RUNSC
    kit sbx-run
    run -1 --separate-stderr "$KIT/sbx-check" --json --require js
    is '.tiers | .process.available, .js.available' 'true false'
}

@test "--require probes only what it names" {
    fake sbx-run "echo \$tier >>'$PWD/ran'"
    "$KIT/sbx-check" --require gvisor
    same "$(<ran)" gvisor
}

@test "without user namespaces nothing works, and the remedy names the setting" {
    unshare -Ur true || skip "cannot make a user namespace"
    run -0 unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && sbx-check --json'
    is '[.tiers[].available, .features.user_namespaces.available] | any' false
    contains "$(jq -r .features.user_namespaces.remedy <<<"$output")" user.max_user_namespaces=
    contains "$(jq -r .tiers.process.remedy <<<"$output")" user.max_user_namespaces=
    is .features.seccomp.available true
    run -0 unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && sbx-check'
    grep -A2 '^user_namespaces  *no ' <<<"$output" | grep -q 'remedy: as for process'
}

@test "a runner is not believed if it runs another tier, runs nothing, or hangs" {
    fake sbx-run tier=process
    "$KIT/sbx-check" --require process
    run -1 "$KIT/sbx-check" --require gvisor
    contains "$output" "ran the tier 'process' instead"
    fake sbx-run 'set -- true'
    run -1 "$KIT/sbx-check" --require process
    contains "$output" 'output did not arrive'
    fake sbx-run 'exec sleep 60'
    SBX_CHECK_TIMEOUT=0.2s run -1 "$KIT/sbx-check" --require process
    contains "$output" 'did not end within'
}

@test "what a runner says is escaped" {
    fake sbx-run 'printf "bad\e[2Jnews\n" >&2; exit 125'
    for mode in --require=process --advise --selftest --measure; do
        run -1 "$KIT/sbx-check" "$mode"
        contains "$output" 'bad\x1b[2Jnews'
    done
    contains "$("$KIT/sbx-check")" 'bad\x1b[2Jnews'
}

@test "when it is killed, its runner ends and its folder goes" {
    fake sbx-run "echo \$\$ >'$PWD/runner'; exec sleep 60"
    "$KIT/sbx-check" --require process 3>&- &
    wait_until test -s runner
    not nothing_left
    kill -KILL $!
    wait_until nothing_left
    wait_until not grep -qs '^State:.*sleeping' "/proc/$(<runner)/status"
}

@test "misuse gives 2, and options of another mode are refused" {
    while IFS='|' read -r words message; do
        read -ra words <<<"$words"
        run -2 sbx-check "${words[@]}"
        contains "$output" "$message"
    done <<'END'
--trust hostile|--trust needs --advise
--measure --priority startup|--priority needs --advise
--tier vm|--tier needs --selftest or --audit
-w|-w needs --audit
--policy p.json|--policy needs --audit
--advise --require vm|--require does not go with --advise
--advise --tier vm|--tier does not go with --advise
--selftest --net host|--net does not go with --selftest
--selftest --audit|--selftest does not go with --audit
--audit --measure|--measure does not go with --audit
--audit --print-policy|only for the runners
--audit --fuel 5|only the wasm tier
--audit --policy absent.json|absent.json
--audit --ro absent|cannot mount
--require docker|'docker' is not one of process
--advise --needs gpu|'gpu' is not one of root
--selftest vm|unexpected operand 'vm'
END
    TMPDIR=/nowhere run -2 sbx-check
    contains "$output" 'set TMPDIR'
    SBX_CHECK_TIMEOUT=soon run -2 sbx-check
    contains "$output" SBX_CHECK_TIMEOUT
}

@test "advice follows trust, priority and needs" {
    fake_host kvm
    while read -r expected words; do
        read -ra words <<<"$words"
        run -0 "$KIT/sbx-check" --advise --json "${words[@]}"
        is '.tier, .ranking[0].tier' "$expected $expected"
    done <<'END'
process --trust trusted
vm --trust trusted --priority isolation
vm --trust trusted --needs kernel
vm --trust untrusted
process --trust untrusted --priority startup
process --priority throughput
vm --trust hostile
vm --trust hostile --priority startup --workload js
END
    is .command "$KIT/sbx-vm --accel kvm -t 10m -m 1G --max-output 100M"
    SBX_PASST=/nowhere run -0 "$KIT/sbx-check" --advise --json --needs root,network --needs long-life
    is '.arguments[1:][]' '--accel kvm --root --net host -m 1G'
    contains "$(jq -r '.cautions[]' <<<"$output")" loopback
}

@test "emulation counts as weaker and slower, and is the last choice for hostile code" {
    fake_host tcg
    run -0 "$KIT/sbx-check" --advise --json --trust hostile
    is '.ranking[].tier' 'gvisor vm'
    run -0 "$KIT/sbx-check" --advise --json --priority isolation
    is .tier gvisor
    run -0 "$KIT/sbx-check" --advise --trust hostile --needs kernel
    contains "$output" 'sbx-vm --accel tcg'
    contains "$output" 'last resort'
}

@test "hostile code gets no shared kernel, even if nothing else works" {
    need_tier js
    kit sbx-run sbx-js
    export SBX_RUNSC=/nowhere
    for pair in native:process js:js; do
        run -0 "$KIT/sbx-check" --advise --json --workload "${pair%:*}"
        is .tier "${pair#*:}"
        run -1 "$KIT/sbx-check" --advise --json --workload "${pair%:*}" --trust hostile
        is '.tier, .command, (.ranking | length), (.excluded | length)' 'null null 0 5'
        contains "$(jq -r .reason <<<"$output")" 'No tier'
    done
    run -1 "$KIT/sbx-check" --advise --trust hostile --priority startup
    contains "$output" "must not share the host's kernel"
}

@test "a tier whose command line fails gives way to the next" {
    fake_host kvm
    fake sbx-vm "extra='\"accel\": \"kvm\",'; [[ \$options != *' --root '* ]] || exit 125"
    run -0 "$KIT/sbx-check" --advise --json --trust hostile
    is .tier vm
    run -0 "$KIT/sbx-check" --advise --json --trust hostile --needs root
    is .tier gvisor
}

@test "the printed command line works when pasted" {
    need_tier vm,wasm,js
    echo 'console.log("pasted")' >script.js
    echo '(module (func (export "_start")))' >module.wat
    paste_advice() {
        sh -c "$(sbx-check --advise "${@:2}" | sed -n "s/^    \(sbx-.*\) [A-Z]*\$/\1/p") $1"
    }
    same "$(paste_advice 'id -u' --trust hostile --needs root)" 0
    same "$(paste_advice 'echo pasted' --priority startup)" pasted
    same "$(paste_advice script.js --workload js)" pasted
    paste_advice '--report r.json module.wat' --workload wasm --trust hostile
    same "$(jq -r .tier r.json)" wasm
}

@test "--measure times each tier that works, and the times decide" {
    need_tier wasm,js
    kit sbx-run sbx-wasm sbx-js
    SBX_RUNSC=/nowhere run -0 "$KIT/sbx-check" --measure --json
    is '.measurements | [.process, .wasm, .js | del(.reason)[] > 0] | length, all' '9 true'
    is '.measurements.vm | .startup_seconds, (.reason | test("sbx-vm"))' 'null true'
    nothing_left

    # The probe reports its own times, so these are no matter of luck.
    rm "$KIT"/sbx-{wasm,js}
    fake sbx-run '[[ $1 == /bin/sh ]] || set -- echo "$([[ $tier == gvisor ]] && echo 10 || echo 9000)"'
    run -0 "$KIT/sbx-check" --advise --json --priority throughput
    is .tier process
    run -0 "$KIT/sbx-check" --advise --json --priority throughput --measure
    is '.tier, .ranking[].runtime, .measurements.process.files_seconds' 'gvisor 5 1 0.009'
}

@test "the chart fits the terminal, and has colour and blocks only where they belong" {
    need script
    fake sbx-run '[[ $1 == /bin/sh ]] || set -- echo 1000'
    LC_ALL=C "$KIT/sbx-check" --measure >chart
    grep -Eq '^  process +1.0 ms #{58}$' chart
    not env LC_ALL=C grep -q '[^ -~]' chart
    export LC_ALL=C.UTF-8
    contains "$(on_terminal 50 "$KIT/sbx-check --measure")" $'\e[36m█'
    NO_COLOR=1 on_terminal 50 "$KIT/sbx-check --measure" >chart
    grep -Eq '^  process +1.0 ms █{28}$' chart
    not grep -q $'\e' chart
    # A path is never broken.
    grep -v / chart | not grep -E '.{51}'
}

@test "the default policy is not serious, and one with limits has no warning" {
    mkdir "$HOME/.ssh" .ssh
    echo key | tee "$HOME/.ssh/id_rsa" .ssh/id_rsa >.env
    clear_of credentials
    finds warning credentials "$PWD/.env" --show-secrets
    finds warning limit --memory -m 0
    finds note limit --memory
    is '.version, .passed, ([.findings[].fix | length > 0] | all)' '1 true true'
    run -0 sbx-check --audit --no-cwd -t 1m -m 1G touch ran
    contains "$output" '0 serious, 0 warnings'
    [[ ! -e ran ]]
    clear_of credentials --tier js
    cd "$HOME"
    clear_of credentials
}

@test "the audit finds credentials however they are granted, and its fix works" {
    mkdir -p "$HOME/.aws" "$HOME/.ssh"
    echo secret >"$HOME/.aws/credentials"
    touch "$HOME/.ssh/"{known_hosts,config,id_rsa.pub}
    ln -s "$HOME" link
    for grant in "$HOME" link "$HOME/.aws:/keys" "$HOME/.aws/credentials" "$BATS_TEST_TMPDIR:/all"; do
        finds serious credentials "$HOME/.aws" --show-secrets --ro "$grant"
        read -ra fix <<<"$(jq -r '.findings[0].fix | sub(".* add "; "")' <<<"$output")"
        clear_of credentials --show-secrets --ro "$grant" "${fix[@]}"
    done
    clear_of credentials --ro "$HOME"
    finds serious credentials "$HOME/.aws" --ro "$HOME/.aws"
    same "$(sbx-run --show-secrets --ro "$BATS_TEST_TMPDIR:/all" cat /all/home/.aws/credentials)" secret
    # The private home folder covers the real one.
    clear_of credentials --ro "$BATS_TEST_TMPDIR"
    run -1 sbx-run --ro "$BATS_TEST_TMPDIR" cat "$HOME/.aws/credentials"
    clear_of credentials --ro "$HOME" --tmpfs "$HOME/.aws"
    cd "$HOME/.aws"
    finds serious credentials "$HOME/.aws" --show-secrets
    clear_of credentials
}

@test "the audit follows links out of a credential folder, and variables that name one" {
    mkdir "$HOME/.ssh"
    touch deploy cluster
    clear_of credentials
    KUBECONFIG=$PWD/cluster finds serious credentials "$PWD/cluster"
    ln -s "$PWD/deploy" "$HOME/.ssh/id_ed25519"
    finds serious credentials "$PWD/deploy"
}

@test "the audit knows what the program may not read" {
    [[ -f /etc/shadow ]] || skip "there is no /etc/shadow"
    clear_of credentials --ro /etc
    run -1 sbx-run --ro /etc test -r /etc/shadow
    ! is_root || finds serious credentials /etc/shadow --ro /etc/shadow
}

@test "the audit finds writable homes and system folders, and makes nothing" {
    touch "$HOME/.bashrc"
    mkdir .git bin
    SBX_CACHE_DIR=$HOME/cache SBX_STATE_DIR=$HOME/state finds serious home "$HOME" --rw "$HOME:/h"
    same "$(ls -A "$HOME")" .bashrc
    finds warning home "$HOME" --ro "$HOME"
    finds serious home "$HOME/.bashrc" --rw "$HOME/.bashrc"
    mkdir -p "$HOME"/.config/{tool,systemd/user}
    finds serious home "$HOME/.config/systemd/user" --rw "$HOME/.config/systemd/user"
    clear_of home --rw "$HOME/.config/tool"
    finds warning system / --rootfs / --hide /home
    finds serious system /etc --rw /etc
    finds serious system /usr/share --rw /usr/share:/data
    finds note writable "$PWD" -w
    clear_of repository -w
    finds warning repository "$PWD/.git" -w --rw .git
    PATH=$PATH:$PWD/bin finds warning path "$PWD/bin" -w
    PATH=$PATH:$PWD/bin clear_of path -w --ro bin
    finds warning device /dev/ptmx --rw /dev/ptmx:/pty
    clear_of device --rw /dev/null
}

@test "the audit finds engine sockets, and connects to none" {
    make_socket "$HOME/run/docker.sock"
    make_socket "$HOME/other/agent"
    finds serious socket "$HOME/run/docker.sock" --rw "$HOME/run"
    finds serious socket "$HOME/run/docker.sock" --ro "$HOME/run/docker.sock:/s"
    clear_of socket --rw "$HOME/run" --hide "$HOME/run/docker.sock"
    clear_of socket --rw "$HOME/other"
    finds warning socket "$HOME/other/agent" --rw "$HOME/other/agent"
    SSH_AUTH_SOCK=$HOME/other/agent finds serious socket "$HOME/other/agent" --rw "$HOME/other"
    DOCKER_HOST=unix://$HOME/other/agent finds serious socket "$HOME/other/agent" --rw "$HOME/other"
    need strace
    run -1 strace -o trace -e trace=connect,openat sbx-check --audit --rw "$HOME/run"
    not grep docker.sock trace
}

@test "the audit finds secret variables, and prints no value" {
    echo 'DB=postgres://app:hunter2@db/app' >vars
    export GITHUB_TOKEN=hunter2
    finds serious variable GITHUB_TOKEN -e GITHUB_TOKEN
    finds serious variable apiKey -e apiKey=hunter2
    finds serious variable DB --env-file vars
    lacks "$output" hunter2
    run -1 sbx-check --audit --env-file vars -e GITHUB_TOKEN -e X=ghp_hunter2hunter2hunter2
    contains "$output" '3 serious'
    lacks "$output" hunter2
    finds warning variable UNSET_SECRET -e UNSET_SECRET
    finds serious variable GITHUB_TOKEN -e 'GITHUB_*'
    finds warning variable 'UNSET_*_TOKEN' -e 'UNSET_*_TOKEN'
    echo 'GITHUB_T*' >patterns
    finds serious variable GITHUB_TOKEN --env-file patterns
    clear_of variable --env-file vars -e DB=postgres://db:5432/app -e MAX_TOKENS=100 -e PWD=/x \
        -e TOKENIZERS_PARALLELISM=on -e PUBLIC_KEY=abc -e TOKEN_FILE=/x -e NPM_TOKEN=
}

@test "the audit reads policy files, and judges the network, limits and tier" {
    echo '{"version": 1, "net": "host", "tier": "vm"}' >policy.json
    finds serious network --net --policy policy.json
    is '.tier, .passed, .findings[0].kind' 'vm false network'
    clear_of limit --policy policy.json --net none -t 1m
    finds warning policy "$PWD/policy.json" --policy policy.json --net none -w
    finds warning kernel --accel --tier vm --accel tcg
    finds warning kernel --nested --nested
    finds note kernel --nested --nested --tier vm
    finds warning limit --pids --pids 0
    finds warning limit --best-effort --best-effort
    # What follows the command is the command's.
    clear_of network tool --net host
}

@test "the audit judges allowed hosts, nat and published ports, and takes --cow for safe" {
    finds warning network --net --net nat
    finds warning network '*.a.test' --allow-host '*.a.test'
    finds warning network 127.0.0.1:22 --allow-host 127.0.0.1:22
    finds note network a.test --allow-host a.test
    finds warning network 0.0.0.0:80:80 -p 0.0.0.0:80:80
    clear_of network -p 80:80
    finds note writable "$PWD" -w
    clear_of writable --cow .
}

@test "the survey says whether --net nat works, as a run finds it" {
    run sbx-run --net nat true
    same "$(sbx-check --require nat 2>/dev/null; echo $?)" $((status != 0))
    ((status != 0)) || contains "$(sbx-check --advise --trust trusted --needs network)" "--net nat"
    SBX_PASST=/nowhere run -1 sbx-check --require nat
    contains "$output" passt
}

@test "the audit escapes file names" {
    mkdir $'a\e[2Jb'
    touch $'a\e[2Jb/.env'
    run -0 sbx-check --audit
    contains "$output" 'a\x1b[2Jb/.env'
    lacks "$output" $'\e'
}

@test "the walls of every tier hold" {
    TMPDIR=/tmp run -0 sbx-check --selftest --json
    is '.version, .passed, .tiers.process.available' '1 true true'
    is '[.tiers | .process, .gvisor, .vm | .probes[].result] | unique[]' held
    is '.tiers.process.probes | keys_unsorted[]' 'file hidden write socket loopback process variable'
    need_tier wasm,js
    is '.tiers.js.probes | to_entries[] | select(.value.result != "held").key' process
    is '.tiers.wasm.probes | .file, .hidden, .write, .loopback, .variable, .process | .result' \
        'held held held held held not-applicable'
}

@test "the self-test reports every wall that is absent" {
    fake sbx-run ''
    TMPDIR=/tmp run -1 "$KIT/sbx-check" --selftest --tier process --json
    is '.passed, (.tiers | keys[]), ([.tiers[].probes[].result] | length, unique[])' \
        'false process 7 breached'
}

# leaky TOOL TIER OPTIONS: the real runner, with more granted than sbx-check asks for.
leaky() {
    kit
    printf '#!/bin/sh\nexec "%s" %s "$@"\n' "$SBX_BUILD/$1" "$3" >"$KIT/$1"
    chmod +x "$KIT/$1"
    TMPDIR=/tmp run -1 "$KIT/sbx-check" --selftest --tier "$2" --json
}

@test "the self-test reports the one wall that is absent, in each language" {
    breached='.tiers[].probes | to_entries[] | select(.value.result == "breached").key'
    leaky sbx-run process '--net host'
    is "$breached" loopback
    need_tier wasm,js
    leaky sbx-js js '--net host'
    is "$breached" loopback
    leaky sbx-wasm wasm '-e SBX_CHECK_DECOY'
    is "$breached" variable
}

@test "a probe that cannot succeed proves nothing, and nor does a missing tier" {
    fake sbx-run '[[ $1 == /bin/sh ]] || set -- sh -c "exit 3"'
    TMPDIR=/tmp run -1 "$KIT/sbx-check" --selftest --tier process
    grep -Eq '^  UNPROVEN +read a file .*with --ro either' <<<"$output"
    contains "$output" '0 breached, 6 unproven'
    run -1 "$KIT/sbx-check" --selftest --tier js
    contains "$output" 'not tested: cannot use'
}
