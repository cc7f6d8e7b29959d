# The program's environment.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

@test "only PATH, HOME, USER, TERM, TZ and the locale are passed" {
    run -0 bounded env -i PATH=/usr/bin:/bin HOME="$HOME" USER=someone TERM=vt100 TZ=UTC+3 \
        LANG=C.UTF-8 LC_TIME=C TOKEN=secret SSH_AUTH_SOCK=/x TMPDIR="$OUTSIDE" \
        SBX_STATE_DIR="$SBX_STATE_DIR" "${RUNNER[@]}" env
    # The variables that make file watchers poll are in hints.bats.
    ! { in_vm || in_gvisor; } || output=$(grep -vE '^(CHOKIDAR_|TSC_WATCH|WATCH)' <<<"$output")
    same "$(cut -d= -f1 <<<"$output" | LC_ALL=C sort | xargs)" "HOME LANG LC_TIME PATH SBX_SANDBOX TERM TZ USER"
    for entry in "HOME=$HOME" TERM=vt100 TZ=UTC+3 LANG=C.UTF-8 LC_TIME=C "PATH=/usr/bin:/bin:$HOME/.local/bin"; do
        grep -qxF "$entry" <<<"$output"
    done
}

@test "a caller without an environment still gets PATH, HOME and USER" {
    run -0 bounded env -i SBX_STATE_DIR="$SBX_STATE_DIR" "${RUNNER[@]}" \
        sh -ec 'printenv PATH HOME USER; touch ~/file'
    same "${#lines[@]}" 3
}

@test "an unusable HOME is replaced by a writable one" {
    for home in "" / relative /usr/bin /dev/null /no/such/folder; do
        HOME=$home run -0 sandbox sh -ec 'touch "$HOME/file"; test -x /usr/bin/env'
    done
}

@test "PATH is the visible part of the caller's, in its order, and then ~/.local/bin" {
    mkdir bin
    PATH=$OUTSIDE:/usr/sbin:/no/such/folder:$PWD/bin:/usr/bin run -0 sandbox printenv PATH
    same "$output" "/usr/sbin:$PWD/bin:/usr/bin:$HOME/.local/bin"
}

@test "-e sets a variable, or passes the caller's" {
    PASSED='a b' run -0 sandbox -e PASSED -e SET=x=y --env EMPTY= -e UNSET -e $'LINES2=a\nb' \
        sh -c 'echo "$PASSED|$SET|${EMPTY-unset}|${UNSET-unset}|$LINES2"'
    same "$output" $'a b|x=y||unset|a\nb'
}

@test "-e beats the defaults, an env file and an earlier -e" {
    printf 'A=file\nB=file\n' >"$OUTSIDE/env"
    TERM=vt100 run -0 sandbox -e TERM=mine -e A=option --env-file "$OUTSIDE/env" -e C=1 -e C=2 \
        printenv TERM A B C
    same "${lines[*]}" "mine option file 2"
}

@test "a pattern passes the caller's variables that match, from -e and from files" {
    export AGENT_A='a b' AGENT_B='' AGENTS=no MY_AGENT_C=no
    echo 'AGENT_* # all of them' >"$OUTSIDE/env"
    echo '{"env": ["AGENT_*"]}' >"$OUTSIDE/policy"
    for option in '--env=AGENT_*' '--env=AG?NT_[AB]' --env-file="$OUTSIDE/env" --policy="$OUTSIDE/policy"; do
        run -0 sandbox "$option" -e 'NO_SUCH_*' env
        same "$(grep 'AGENT\|NO_SUCH' <<<"$output" | sort)" $'AGENT_A=a b\nAGENT_B='
    done
    same "$(sandbox -e 'AGENT_*' --print-policy | jq -c .env)" '["AGENT_*"]'
    same "$(sandbox -e 'AGENT_*=x' env | grep AGENT)" 'AGENT_*=x'
}

@test "a pattern wins and loses as the names that it matches would" {
    export AGENT_A=caller AGENT_B=caller
    show() { sandbox "$@" sh -c 'echo $AGENT_A $AGENT_B $AGENT_C'; }
    same "$(show -e AGENT_A=1 -e AGENT_C=3 -e 'AGENT_*' -e AGENT_B=2)" "caller 2 3"
    echo 'AGENT_A=file' >"$OUTSIDE/env"
    echo '{"env": ["AGENT_*"]}' >"$OUTSIDE/policy"
    same "$(show -e 'AGENT_*' --env-file "$OUTSIDE/env")" "caller caller"
    same "$(show --policy "$OUTSIDE/policy" --env-file "$OUTSIDE/env")" "file caller"
    echo 'AGENT_*' >"$OUTSIDE/env"
    echo '{"env": ["AGENT_A=policy", "AGENT_C=policy"]}' >"$OUTSIDE/policy"
    same "$(show --policy "$OUTSIDE/policy" --env-file "$OUTSIDE/env")" "caller caller policy"
}

@test "the command is looked up on a PATH given with -e" {
    script bin/tool 'echo found'
    run -0 sandbox -e PATH="$PWD/bin" tool
    same "$output" found
}

@test "variables given with -e act on the program and not on the runner" {
    run -0 sandbox -e SBX_STATE_DIR=/no/such/folder -e LD_PRELOAD=/no/such.so true
    same "$(grep -c no/such.so <<<"$output")" 1
}

@test "the caller's variables cannot be read from any process inside" {
    TOKEN=secret-$LONG run sandbox sh -c 'cat /proc/[0-9]*/environ 2>&1 | tr "\0" "\n"'
    contains "$output" HOME=
    lacks "$output" "secret-$LONG"
}
