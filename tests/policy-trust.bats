#!/usr/bin/env bats
# A project's .sbx.json, and --trust.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load conformance/runner

# trusted JSON: makes that the project's file, and trusts it.
trusted() {
    echo "$1" >.sbx.json
    sbx-run --trust 2>"$LOG"
}

# policy FILTER OPTION...: a part of the policy that a run would have.
policy() {
    sbx-run "${@:2}" --print-policy | jq -cr "$1"
}

# ignored REASON OPTION...: a run says so once, and cannot write here.
ignored() {
    run -0 --separate-stderr sandbox "${@:2}" sh -c 'test ! -w .'
    same "${#stderr_lines[@]}" 1
    contains "$stderr" "ignoring '$PWD/.sbx.json': $1"
}

@test "a project's file is ignored until it is trusted, and then serves its subfolders" {
    mkdir -p a/b
    echo '{"rw": ["."], "env": ["V=1"]}' >.sbx.json
    ignored 'it is not trusted'
    run -0 --separate-stderr sandbox --trust
    same "$output" ''
    contains "$stderr" "--rw $PWD"
    contains "$stderr" '--env V=1'
    cd a/b
    run -0 sandbox sh -ec 'touch ../../made; echo $V'
    same "$output" 1
    contains "$(sandbox -v true 2>&1)" "using '${PWD%/a/b}/.sbx.json'"
    run -1 sandbox --no-config printenv V
    same "$output" ''
}

@test "--trust with a command runs it under the file" {
    echo '{"rw": ["."]}' >.sbx.json
    same "$(sandbox --trust sh -c 'touch made && echo ran')" ran
}

@test "trust is void once a byte changes, and in another place" {
    trusted '{"rw": ["."]}'
    mkdir ../copy
    cp .sbx.json ../copy
    (cd ../copy && ignored 'it is not trusted')
    for change in 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/}/, "net": "host"}/'; do
        sed -i "$change" .sbx.json
        ignored 'it has changed'
        sandbox --trust touch made
    done
}

@test "an untrusted file is not parsed, and does not displace a trusted one above it" {
    trusted '{"pids": 7}'
    mkdir broken fifo own
    echo '{' >broken/.sbx.json
    mkfifo fifo/.sbx.json
    for folder in broken fifo; do
        (cd $folder && ignored 'it is not trusted' && same "$(policy .pids)" 7)
    done
    (cd broken && refused "--trust: $PWD/.sbx.json: line" --trust)
    (cd fifo && refused 'not a regular file' --trust)
    cd own
    trusted '{"timeout": 9}'
    same "$(policy '[.pids, .timeout]')" '[null,"9s"]'
}

@test "--trust records nothing that it has not understood" {
    refused 'there is no .sbx.json' --trust
    echo '{"rw": ["."], "timout": 1}' >.sbx.json
    refused "unknown key 'timout'" --trust
    refused 'does not go with --no-config' --trust --no-config
    ignored 'it is not trusted'
}

@test "--trust shows links, missing paths and what env files pass on, as text and without values" {
    ln -s "$OUTSIDE" link
    printf 'KEY=hunter2\nAWS_*\n' >vars
    trusted '{"rw": ["link", {"path": "later", "optional": true}], "env-file": ["vars"],
        "label": ["k=\u001b[2J\n"]}'
    for part in "'$OUTSIDE' is where '$PWD/link' leads" "--rw $PWD/later, once it exists" \
        "'AWS_*', from an env file" 'k=\x1b[2J\n'; do
        contains "$(<"$LOG")" "$part"
    done
    lacks "$(cat "$LOG" "$SBX_STORE_DIR"/trusted/*)" hunter2
    sandbox touch link/made
}

@test "a trusted path cannot be made to lead elsewhere" {
    mkdir -p build/out "$OUTSIDE/out"
    for grant in '"build"' '"build/out"' '{"path": "later", "optional": true}'; do
        trusted "{\"rw\": [$grant]}"
        sandbox true
        sandbox --no-config -w sh -ec 'mv build old; ln -s "$0" build; ln -s "$0" later' "$OUTSIDE"
        refused "now leads to '$OUTSIDE"
        sandbox --trust sh -c 'touch build/out/made && rm build/out/made'
        rm build later
        mv old build
    done
    trusted '{"report": "build/r.json"}'
    rm -r build
    ln -s "$OUTSIDE" build
    refused "now leads to '$OUTSIDE/r.json'"
    trusted '{"ro": ["~"]}'
    HOME=$OUTSIDE refused 'was not among its paths'
}

@test "nor between the check and the mount" {
    mkdir build
    trusted '{"rw": ["build"]}'
    # The runner opens this after it has checked the project's file.
    mkfifo "$OUTSIDE/vars"
    bounded sh -c '{ rmdir build; ln -s "$0" build; } >"$0/vars"' "$OUTSIDE" &
    run -125 sandbox --env-file "$OUTSIDE/vars" touch build/made
    contains "$output" "cannot mount '$PWD/build': it now leads to"
    sandbox --trust touch build/made
}

@test "a trusted folder may come and go" {
    trusted '{"rw": [{"path": "build", "optional": true}], "report": "/dev/stdout"}'
    sandbox true | jq -e '.exit_code == 0'
    mkdir build
    sandbox touch build/made
}

deny_uname() {
    echo '{"defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["uname"], "action": "SCMP_ACT_ERRNO"}]}' >profile.json
}

@test "the file's profile holds in a detached run, and its copy stays outside" {
    deny_uname
    trusted '{"seccomp": "profile.json"}'
    same "$(sandbox ls /proc/self/fd | xargs)" '0 1 2 3'
    same "$(bounded sbx-logs --wait "$(sandbox -d sh -c 'uname 2>&- || echo denied')")" denied
}

@test "trust covers the env files and the profile that the file pulls in" {
    deny_uname
    echo A=1 >vars
    trusted '{"env-file": ["vars", {"path": "more", "optional": true}], "seccomp": "profile.json"}'
    same "$(policy .seccomp)" "$PWD/profile.json"
    for file in vars more profile.json; do
        case $file in
        *.json) echo >>"$file" ;;
        *) echo TOKEN >>"$file" ;;
        esac
        refused "'$PWD/$file' has changed"
        TOKEN=passed run -0 --separate-stderr sandbox --trust printenv A TOKEN
        same "${lines[*]}" '1 passed'
    done

    # What is compiled is what was checked.
    mkfifo "$OUTSIDE/vars"
    bounded sh -c '{ sed -i s/ERRNO/ALLOW/ profile.json; } >"$0/vars"' "$OUTSIDE" &
    run -1 sandbox --env-file "$OUTSIDE/vars" uname
    sandbox --trust uname
}

@test "a sandbox can neither change the file nor record trust in its own" {
    mkdir ../other
    echo '{"rw": ["."]}' >../other/.sbx.json
    (cd ../other && SBX_STORE_DIR=$OUTSIDE/store sbx-run --trust)
    trusted '{"rw": ["."]}'
    read_only sh -c 'echo >>.sbx.json'
    forge=(cp -r "$OUTSIDE/store/trusted" "$SBX_STORE_DIR")
    read_only --rw "$BATS_TEST_TMPDIR" "${forge[@]}"
    cd ../other
    ignored 'it is not trusted'
    "${forge[@]}"
    sandbox touch made
}

@test "a record that another user could have written, or a newer one, stops the run" {
    trusted '{"rw": ["."]}'
    chmod o+w "$SBX_STORE_DIR/trusted"
    refused 'can be written by another user'
    chmod o-w "$SBX_STORE_DIR/trusted"
    sed -i 's/"version": 1/"version": 2/' "$SBX_STORE_DIR"/trusted/*
    refused 'another version of sbx'
    sandbox --trust touch made
}

@test "a file in a folder that all users share is never the project's" {
    echo '{"rw": ["."]}' >.sbx.json
    chmod 1777 .
    run -0 sandbox --print-policy
    contains "$output" 'it is in a folder that all users share'
    lacks "$output" '"rw"'
    refused 'name it with --policy' --trust
    same "$(policy '.rw[]' --policy .sbx.json 2>&1)" "$PWD"
    chmod 755 .
    sandbox --trust chmod 1777 .
    refused 'it is in a folder that all users share'
}

@test "another user's file counts only in that user's folder" {
    need_root
    echo '{"rw": ["."]}' >.sbx.json
    chown 4321 .sbx.json
    ignored 'it belongs to another user'
    refused 'it belongs to another user' --trust
    chown 4321 .
    sandbox --trust touch made
}

@test "the project's file comes first, then --policy, then the command line" {
    trusted '{"timeout": 1, "pids": 1, "disk": 1, "ro": ["/a"], "root": true, "tier": "js"}'
    echo '{"timeout": 2, "pids": 2, "ro": ["/b"], "root": false, "tier": "process"}' >p.json
    same "$(policy '[.timeout, .pids, .disk, .ro, .root, .tier]' -t 3 --ro /c --policy p.json)" \
        '["3s",2,1,["/a","/b","/c"],null,null]'
    same "$(policy '[.disk, .ro]' --no-config --policy p.json)" '[null,["/b"]]'
}

@test "the file may choose the tier, and each message comes once" {
    need_gvisor
    echo '{"rw": ["."]}' >.sbx.json
    ignored 'it is not trusted' --tier gvisor
    echo '{"tier": "gvisor", "rw": ["."]}' >.sbx.json
    run -0 reported --trust touch made
    same "$(grep -c 'is now trusted' <<<"$output")" 1
    report_has '.tier == "gvisor"'
}

@test "every runner reads it, and refuses the keys of another tier" {
    trusted '{"tier": "vm", "accel": "tcg"}'
    same "$(policy '[.tier, .accel]')" '["vm","tcg"]'
    run -125 sbx-js --print-policy
    contains "$output" "only the vm tier has this option"
    sbx-js --no-config --print-policy
    trusted '{"pids": 7}'
    for runner in sbx-vm sbx-wasm sbx-js; do
        same "$($runner --print-policy | jq .pids)" 7
    done
}

@test "the audit covers a trusted file, and any that is named" {
    echo '{"net": "host"}' >.sbx.json
    run sbx-check --audit
    contains "$output" 'it is not trusted'
    lacks "$output" '--net host'
    run sbx-check --audit --policy .sbx.json
    lacks "$output" 'it is not trusted'
    contains "$output" '--net host'
    sbx-run --trust
    run sbx-check --audit
    contains "$output" '--net host'
    run sbx-check --audit --no-config
    lacks "$output" '--net host'
}

@test "the sandboxes of sbx-check and sbx-diff do not read it" {
    echo old >file
    sandbox --cow . sh -c 'echo new >file'
    trusted '{"ro": ["/no/such/folder"]}'
    refused "cannot mount '/no/such/folder'"
    run -0 bounded sbx-check --require process
    same "$output" ''
    run -0 bounded sbx-diff -u
    contains "$output" +new
}

@test "a folder's name may be any bytes" {
    mkdir $'a:%\xff\n' && cd $'a:%\xff\n'
    trusted '{"rw": ["."]}'
    sandbox touch made
}
