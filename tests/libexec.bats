#!/usr/bin/env bats
# The helper programs, and what they keep out of sbx-run.
# shellcheck disable=SC2016

load conformance/stay

# copy_tools FOLDER: a copy of sbx-run and its helpers, which a test may change.
copy_tools() {
    mkdir -p "$1"
    cp -R "$SBX_BUILD"/{sbx-run,helpers} "$1"
    chmod -R u+w "$1"
}

@test "sbx-run loads no large library, at its start or later" {
    run -0 ldd "$SBX_BUILD/sbx-run"
    contains "$output" libcap
    [[ $output != *@(archive|seccomp|systemd|curl)* ]]
    run -0 nm --dynamic --undefined-only "$SBX_BUILD/sbx-run"
    contains "$output" execvp
    [[ $output != *dlopen* ]]
}

@test "a missing helper is named, and the command does not start" {
    ! is_installed collect-changes || skip "an installed sbx has the helpers"
    copy_tools "$OUTSIDE/tools"
    echo '{"defaultAction": "SCMP_ACT_ALLOW"}' >profile.json
    for row in 'collect-changes --cow .' 'compile-profile --seccomp profile.json'; do
        read -ra words <<<"$row"
        same "$("$OUTSIDE/tools/sbx-run" "${words[@]:1}" echo ran)" ran
        rm "$OUTSIDE/tools/helpers/${words[0]}"
        run -125 "$OUTSIDE/tools/sbx-run" "${words[@]:1}" echo ran
        [[ $output == "sbx-run: cannot find "*"/${words[0]}; install sbx again" ]]
    done
}

@test "changes are saved although sbx is removed during the run" {
    copy_tools "$OUTSIDE/tools"
    mkfifo "$OUTSIDE/go"
    "$OUTSIDE/tools/sbx-run" --cow . --disk 1M --changes "$OUTSIDE/out.tar" \
        sh -c 'echo work >file; echo started; read -r _' <>"$OUTSIDE/go" >"$OUTSIDE/said" 3>&- &
    wait_until grep -q started "$OUTSIDE/said"
    rm -r "$OUTSIDE/tools"
    echo >"$OUTSIDE/go"
    wait $!
    same "$(tar -xOf "$OUTSIDE/out.tar" file)" work
}

@test "a sandbox cannot change the helper that will save its changes" {
    copy_tools "$OUTSIDE/tools"
    helper=$OUTSIDE/tools/helpers/collect-changes
    change='echo >>"$0" || mv "$0" "$0.old" || mv "${0%/*}" "${0%/*}.old" || echo refused'
    run -0 "$OUTSIDE/tools/sbx-run" --rw "$OUTSIDE/tools" --cow . sh -c "$change" "$helper"
    same "${lines[-1]}" refused
    cmp "$helper" "$SBX_BUILD/helpers/collect-changes"
    run -0 "$OUTSIDE/tools/sbx-run" --rw "$OUTSIDE/tools" sh -c "$change" "$helper"
    same "$output" ''
}

@test "nor a library that the helper loads" {
    mkdir lib project
    LD_LIBRARY_PATH=$PWD/lib sbx-run --cow project --rw lib --changes "$OUTSIDE/out.tar" \
        sh -c 'echo work >project/file; echo junk >lib/libc.so.6'
    run -127 env LD_LIBRARY_PATH="$PWD/lib" "$SBX_BUILD/helpers/collect-changes"
    contains "$output" lib/libc.so.6
    same "$(tar -xOf "$OUTSIDE/out.tar" file)" work
}

@test "an ordinary user's --root gets the range that getsubids gives" {
    is_root || skip "only root can mount"
    need getsubids newuidmap
    chmod 755 "$BATS_RUN_TMPDIR" "$BATS_TEST_TMPDIR"
    copy_tools tools
    install -d -o 54322 own
    echo 'ranged:x:54322:54322::/:/bin/sh' >passwd
    echo ranged:400000:1000 >subuid
    echo 54322:500000:70000 >subgid
    maps() {
        unshare --mount sh -ec 'for file in passwd subuid subgid; do mount --bind $file /etc/$file; done
            SBX_STATE_DIR=$PWD/own/state exec setpriv --reuid 54322 --regid 54322 --clear-groups \
                tools/sbx-run --root --no-cwd cat /proc/self/uid_map /proc/self/gid_map' | xargs
    }
    same "$(maps)" '0 54322 1 1 400000 1000 0 54322 1 1 500000 65536'
    : >subuid
    same "$(maps)" '0 54322 1 0 54322 1'
}
