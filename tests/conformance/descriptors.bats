# The descriptors that a command line names, and make's jobserver.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load stay

# everywhere SCRIPT OUTPUT: like_plain, and the same with sbx-exec as $R. Needs `stay`.
everywhere() {
    like_plain "$1" "$2"
    run timeout --signal KILL $((60 * SBX_TIME_SCALE)) env -C "$(mktemp -d "$PWD/XXXXXX")" \
        R="sbx-exec job" bash -c "$1" </dev/null 3>&-
    same "$output" "$2"
}

# Most checks share one sandbox, since a guest is slow to start.
@test "<(...) is a file however a word names it, and >(...) too, with much data at once" {
    stay
    everywhere 'echo b | $R grep --file=<(echo a) -f<(echo b) - <(echo a; echo c) \
        /proc/self/fd/7 /dev/fd/3 -h 7< <(echo ab) 3<<<ba' $'b\na\nab\nba'
    everywhere 'head -c 2M /dev/urandom >in
        $R dd bs=64k status=none if=<(cat in) of=>(cmp - in && echo equal) | cat' equal
}

@test "many descriptors pass at once, also in a list, and too many are refused" {
    stay
    everywhere 'eval "$R sh -c \"IFS=,; paste -d '"''"' \\\$0\" $(printf "<(echo %s)," {a..z} {1..6})"' \
        abcdefghijklmnopqrstuvwxyz123456
    run -125 eval "sandbox cat $(printf '<(:) %.0s' {1..33})"
    contains "$output" "more than 32 descriptors"
}

@test "an end that closes early is noticed at the other" {
    stay
    everywhere '$R sh -c "head -1 \$0; exec yes >\$1" <(yes) >(:); echo $?' $'y\n141'
    everywhere 'mkfifo go out
        $R sh -c "echo a >\$0; exec 7>&-; read -r x; exit \$x" /dev/fd/7 <>go 7>out &
        cat out; echo 3 >go; wait $!; echo $?' $'a\n3'
}

@test "a named file is read from its start, and written in order" {
    stay
    everywhere 'seq 2 >in
        { read -r _ <&7
          $R sh -c "tee \$1 <\$0; echo b >\$2; echo c" /dev/fd/{7,8,9} 8>out 9>&1 | cat
          cat - out <&7; } 7<in | xargs' '1 2 b c 2 1 2'
    like_plain 'seq 3 >in; $R python3 -c "import sys
for _ in 1, 2: print(open(sys.argv[1]).seek(0, 2))" /dev/fd/7 7<in' $'6\n6'
}

@test "a named descriptor may be the terminal" {
    stay
    for tool in "${RUNNER[*]}" "sbx-exec job"; do
        run -0 "$TOOLS/terminal.py" bash -c "$tool"' sh -c "test -t 7 && echo on-it >&7" /dev/fd/7 7>&1' \
            3>&- <<<'expect on-it'
    done
}

@test "a detached sandbox keeps the descriptors that it names" {
    mkfifo "$OUTSIDE/later"
    stay cp <(cat "$OUTSIDE/later" 3>&-) /dev/fd/7 7>"$OUTSIDE/copy"
    echo text >"$OUTSIDE/later"
    same "$(sbx-logs --wait job 2>&1)" ""
    same "$(<"$OUTSIDE/copy")" text
}

@test "only a descriptor that a word names is passed" {
    stay
    echo secret >"$OUTSIDE/file"
    for tool in sandbox inside; do
        run $tool sh -c 'cat /dev/fd/7 <&7; cat /dev/fd/7' /dev/fd/70 x/dev/fd/7 '</dev/fd/7' \
            7<"$OUTSIDE/file"
        contains "$output" "No such file"
        lacks "$output" secret
        same "$($tool cat /dev/fd/7 7<"$OUTSIDE/file")" secret
    done
}

@test "a command cannot name a descriptor of the runner's, or of a server's" {
    local list=(sh -c 'for fd in "$@"; do test ! -e "$fd" || echo "$fd"; done' sh)
    stay
    echo secret >"$OUTSIDE/file"
    run -0 bash -c "exec $(printf '%s>&- ' {3..34})"'; echo {} | "$@"' bash "${RUNNER[@]}" \
        --policy /dev/stdin --report "$REPORT" "${list[@]}" /dev/fd/{3..34}
    same "$output" ""
    run -1 sandbox --for-client cat /dev/fd/7 7<"$OUTSIDE/file"
    mkfifo "$OUTSIDE/parent"
    run -1 sbx-exec --parent-pipe 8 job cat /dev/fd/7 7<"$OUTSIDE/file" 8<>"$OUTSIDE/parent"
    same "$(sandbox "${list[@]}" /dev/fd/7 7<"$OUTSIDE/file")" /dev/fd/7
}

@test "a named descriptor grants only the mode that it has" {
    stay
    for tool in sandbox inside; do
        echo old | tee "$OUTSIDE/in" >"$OUTSIDE/out"
        chmod 666 "$OUTSIDE"/{in,out}
        run $tool sh -c 'cat $0; exec 2>/dev/null; echo new >>$0; chmod 600 $0
            timeout 0.3 head -1 $1; echo new >$1' /dev/fd/7 /dev/fd/8 7<"$OUTSIDE/in" 8>>"$OUTSIDE/out"
        same "$output" old
        same "$(cat "$OUTSIDE"/{in,out} | xargs) $(stat -c %a "$OUTSIDE/in")" "old old new 666"
    done
}

@test "a folder, a socket and a file that is open both ways are refused" {
    run -125 sandbox ls /dev/fd/7/. 7<"$OUTSIDE"
    contains "$output" "descriptor 7 is a folder"
    run -125 sandbox cat /dev/fd/7 7<>"$OUTSIDE/file"
    contains "$output" "descriptor 7 is open for both"
    serve 0
    run -125 sandbox cat /dev/fd/7 7<"/dev/tcp/127.0.0.1/$SERVER"
    contains "$output" "descriptor 7 is a socket"
}

# jobserver COUNT: makes a jobserver as make 4.4 does, with that many tokens. Descriptor 7 is on it.
jobserver() {
    mkfifo "$OUTSIDE/job fifo"
    exec 7<>"$OUTSIDE/job fifo"
    printf abcdefgh | head -c "$1" >&7
    export MAKEFLAGS=" -j$(($1 + 1)) --jobserver-auth=fifo:$OUTSIDE/job\\ fifo"
}

# tokens: prints those that the jobserver has, in order, and leaves them there.
tokens() {
    dd iflag=nonblock status=none <"$OUTSIDE/job fifo" 7<&- 2>/dev/null | tee /dev/fd/7 |
        fold -w 1 | sort | tr -d '\n'
}

has_tokens() {
    [[ $(tokens) == "$1" ]]
}

# Each job waits until three have begun, and prints how many run.
write_jobs() {
    cat >jobs.mk <<'END'
all: 1 2 3 4 5 6
1 2 3 4 5 6:
	@mkdir -p /tmp/begun/$@ /tmp/running/$@; until set -- /tmp/begun/*; test $$# -ge 3; do sleep 0.05; done; \
	sleep 0.2; set -- /tmp/running/*; echo $$#; rmdir /tmp/running/$@
END
}

@test "a make inside runs as many jobs as the make outside allows" {
    need make
    write_jobs
    stay
    printf 'all:\n\t+@$(R) make -f jobs.mk\n' >Makefile
    for tool in "${RUNNER[*]}" "sbx-exec job"; do
        run -0 bounded make -s -j3 R="$tool"
        same "${#lines[@]} $(sort <<<"$output" | tail -1)" "6 3"
    done
}

@test "a jobserver that is a FIFO is shared too, and gets its own tokens back" {
    need make
    write_jobs
    jobserver 2
    run -0 sandbox make -f jobs.mk
    same "${#lines[@]} $(sort <<<"$output" | tail -1)" "6 3"
    same "$(tokens)" ab
}

# Takes two tokens, and leaves the jobserver's descriptors in $r and $w.
TAKE='IFS=, read -r r w <<<"${MAKEFLAGS##*=}"; head -c 1 <&$r; head -c 1 <&$r'

@test "a program can neither keep the jobserver's tokens nor add any" {
    jobserver 3
    run --separate-stderr sandbox bash -c "$TAKE"'; printf xxxxxxxx >&$w; printf yy >/dev/fd/$r; sleep 0.2'
    same "$output" ++
    same "$(tokens)" abc
    start bash -c "$TAKE; echo ready; exec sleep $LONG"
    kill -KILL "$RUNNER_PID"
    wait "$RUNNER_PID" 2>/dev/null || :
    wait_until has_tokens abc
}

@test "a program that takes no token leaves them all to the other jobs, and sbx-exec gets none" {
    jobserver 2
    start --name job sh -c "echo ready; exec sleep $LONG"
    same "$(MAKEFLAGS='' inside printenv MAKEFLAGS)" ""
    same "$(bounded head -c 2 <&7 | fold -w 1 | sort | xargs)" "a b"
}

@test "make's options are passed on, but not its variables, nor a jobserver that is out of reach" {
    local show=(sh -c 'echo "$MAKELEVEL:$MAKEFLAGS"')
    export MAKELEVEL=2 MAKEFLAGS='ks -I/x -j4 --jobserver-auth=7,8 --eval=a\ -k --trace -- KEY=secret'
    same "$(sandbox "${show[@]}" 7< <(:) 8> >(:))" "2:ks --trace"
    mkfifo "$OUTSIDE/fifo"
    exec 7<>"$OUTSIDE/fifo" 8>&7
    same "$(sandbox "${show[@]}")" "2:ks -j4 --jobserver-auth=10,11 --trace"
    # The rest is decided before any engine starts.
    ! in_vm && ! in_gvisor || return 0
    same "$(sandbox -e MAKEFLAGS "${show[@]}")" "2:${MAKEFLAGS/7,8/10,11}"
    same "$(sandbox -e MAKEFLAGS=-j2 "${show[@]}")" "2:-j2"
    same "$(sandbox --for-client "${show[@]}")" ":"
}
