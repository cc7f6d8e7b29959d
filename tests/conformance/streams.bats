# Standard streams behave as for the plain command.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

@test "bytes pass through unchanged, and the run ends with its input" {
    like_plain 'printf abc | $R cat' abc
    like_plain '$R printf "\377\000\r\n" | od -An -tx1' " ff 00 0d 0a"
    like_plain '$R cat </dev/null; : | $R cat; echo done' "done"
    like_plain 'head -c 20M /dev/urandom >in; cat in | $R cat | cmp - in && $R cat <in >out &&
        cmp in out && echo equal' equal
}

@test "stdout and stderr stay apart" {
    like_plain '$R sh -c "echo a; echo b >&2" 2>err | sed s/^/out:/; cat err' $'out:a\nb'
}

@test "2>&1 keeps the order of writes, in a pipe, a file and an appended file" {
    like_plain 'p="for i in \$(seq 1 2 999); do echo \$i; echo \$((i + 1)) >&2; done"
        $R sh -c "$p" 2>&1 | cat >a; $R sh -c "$p" >b 2>&1; $R sh -c "$p" >>c 2>&1
        for f in a b c; do seq 1000 | cmp - $f && echo $f; done' $'a\nb\nc'
}

@test "/dev/stdin, /dev/stdout and /dev/stderr can be opened" {
    like_plain '$R sh -c "echo a >/dev/stdout; echo b >/dev/stderr" 2>&1 | cat' $'a\nb'
    like_plain '$R sh -c "echo a >/dev/stdout; echo b >/dev/stderr" >out 2>err; cat out err' $'a\nb'
    like_plain '$R sh -c "echo a >/dev/stdout" >/dev/null; echo $?' 0
    like_plain 'echo a | $R cat /dev/stdin' a
    like_plain 'umask 077; echo a >in; $R cat /dev/stdin <in' a
}

@test "a slow reader gets everything" {
    like_plain '$R seq 200000 | (sleep 2; tail -1)' 200000
}

@test "output is passed on as it is written, and input as it comes" {
    like_plain 'coproc $R cat; for word in a b c; do
        echo $word >&"${COPROC[1]}"; read -r reply <&"${COPROC[0]}"; echo $reply; done' $'a\nb\nc'
}

@test "a program that writes much before it reads does not deadlock" {
    like_plain 'seq 200000 | $R sh -c "seq 200000; seq 200000 >&2; cat" 2>err | wc -l; wc -l <err' \
        $'400000\n200000'
}

@test "the run ends with the program, though its input is still open" {
    like_plain 'mkfifo f; $R echo done <>f' "done"
    like_plain 'yes | $R echo done' "done"
}

@test "a program that closes stdout ends its reader's input while it runs on" {
    like_plain 'mkfifo go out; $R sh -c "echo a; exec >&-; read -r x; exit \$x" <>go >out &
        cat out; echo 3 >go; wait $!; echo $?' $'a\n3'
}

@test "a closed pipe kills the writer with SIGPIPE, silently" {
    like_plain '$R yes | head -1; echo ${PIPESTATUS[0]}' $'y\n141'
    like_plain '$R sh -c "yes >&2" 2>&1 >/dev/null | head -1; echo ${PIPESTATUS[0]}' $'y\n141'
}

@test "with SIGPIPE ignored, a closed pipe is an error that the program sees" {
    like_plain 'trap "" PIPE; $R yes 2>err | head -1; echo ${PIPESTATUS[0]}; cat err' \
        $'y\n1\nyes: standard output: Broken pipe'
}

@test "a closed pipe does not disturb a program that does not write to it" {
    like_plain 'mkfifo go; $R sh -c "read -r x; exit \$x" <>go | { exec <&-; echo 3 >go; }
        echo ${PIPESTATUS[0]}' 3
}

@test "input that the program does not read stays in a file" {
    like_plain 'seq 4 >in; { read -r a; $R true; $R sh -c "read -r b; echo got \$b"; cat; } <in' \
        $'got 2\n3\n4'
    like_plain 'seq 100000 >in; { $R head -1 >/dev/null; head -1; } <in' 2
}

@test "input that the program does not read stays in a pipe" {
    like_plain 'seq 3 | { $R true; $R sh -c "read -r b; echo got \$b"; cat; }' $'got 1\n2\n3'
    like_plain 'seq 100000 | { $R dd bs=100000 count=1 iflag=fullblock status=none; cat; } |
        cmp - <(seq 100000) && echo whole' whole
}

@test "several readers of one pipe get each byte once" {
    like_plain 'seq 400 | { for i in 1 2 3 4; do $R cat <&0 >out$i & done; wait; }
        cat out? | wc -l' 400
    like_plain 'seq 300000 >in; cat in | {
            for size in 100 4096 5000 1M; do $R dd bs=$size status=none <&0 >out$size & done; wait; }
        count() { cat "$@" | fold -b -w 1 | grep . | LC_ALL=C sort | uniq -c; cat "$@" | wc -c; }
        cmp <(count out*) <(count in) && echo equal' equal
}

@test "several readers of one socket get each byte once" {
    like_plain 'seq 400 | "$TOOLS/streams.py" socket bash -c "
        for i in 1 2 3 4; do $R cat <&0 >out\$i & done; wait; cat out? | wc -l"' 400
}

@test "a reader that is slow or does not read leaves a shared pipe to the others" {
    like_plain 'printf abcd | {
            $R sh -c "echo ready; exec sleep $LONG" <&0 >idle &
            until [[ -s idle ]]; do sleep 0.02; done
            for i in 1 2 3; do $R sh -c "head -c 1; exec sleep $LONG" <&0 >out$i & done
            until [[ -s out1 && -s out2 && -s out3 ]]; do sleep 0.02; done
            kill $(jobs -p); wait; cat; } >rest
        grep -ho . out? | sort | xargs; cat rest' $'a b c\nd'
    was_prompt
}

@test "a reader outside that takes what the program has read too makes the run fail" {
    mkfifo "$OUTSIDE/in"
    exec 5<>"$OUTSIDE/in"
    printf ab >&5
    : >"$LOG"
    "${RUNNER[@]}" sh -c "head -c 1; echo ready; exec sleep $LONG" <&5 >"$LOG" 2>&1 3>&- &
    RUNNER_PID=$!
    wait_until grep -q ready "$LOG"
    same "$(head -c 1 <&5)" a
    kill "$RUNNER_PID"
    finish 125
    contains "$output" "some data reached both"
    same "$(head -c 1 <&5)" b
}

@test "a loop that reads lines keeps its input" {
    like_plain 'seq 20 | while read -r n; do $R echo $n; done | wc -l' 20
}

@test "an input file can be sought" {
    like_plain 'printf abcdef >in; $R python3 -c "import os
os.lseek(0, -2, os.SEEK_END); print(os.read(0, 9).decode(), os.fstat(0).st_size)" <in' "ef 6"
}

@test "here documents and deleted files are input like any other" {
    like_plain '$R cat <<<a; seq 50000 >in; $R tail -1 <<<"$(<in)"; { rm in; $R head -1; } <in' \
        $'a\n50000\n1'
}

@test "output to a file goes where the caller's would" {
    like_plain '{ echo a; $R echo b; echo c; $R echo d; } >out; cat out' $'a\nb\nc\nd'
    like_plain 'echo abcdef >out; $R printf XY 1<>out; cat out' XYcdef
}

@test "output is appended, by several runs at once too" {
    like_plain 'echo a >out; $R echo b >>out; cat out' $'a\nb'
    like_plain 'for i in 1 2 3 4; do $R seq 5000 >>out & done; wait; wc -c <out' 95572
}

@test "a FIFO is a stream" {
    like_plain 'mkfifo in out; echo a >in & $R tr a b <in >out & cat out; wait' b
}

@test "a socket is a stream" {
    like_plain 'echo a | "$TOOLS/streams.py" socket $R sh -c "tr a b; exit 3"; echo $?' $'b\n3'
}

@test "a non-blocking input is waited for" {
    like_plain 'echo b | "$TOOLS/streams.py" late-input $R python3 -uc "import os, select
print(1); select.select([0], [], []); os.write(1, os.read(0, 9))"' $'1\nb'
}

@test "a full non-blocking output loses nothing" {
    like_plain '"$TOOLS/streams.py" full-output $R python3 -c "import os, select
left = 1000000
while left:
    select.select([], [1], [])
    left -= os.write(1, bytes(min(left, 4096)))" | wc -c' 1000000
}

@test "the caller's streams stay blocking, during the run and after it" {
    like_plain 'echo b | "$TOOLS/streams.py" watch-flags $R sh -c "echo a; cat"' $'a\nb'
}

@test "closed streams are closed inside, and disturb neither status nor report" {
    like_plain '$R cat <&- 2>/dev/null; echo $?; $R /bin/echo a >&- 2>/dev/null; echo $?
        $R sh -c "echo a >&2 || echo failed" 2>&-' $'1\n1\nfailed'
    run -3 bounded bash -c '"$@" <&- >&- 2>&-' bash \
        "${RUNNER[@]}" -v --report "$REPORT" sh -c 'echo a; echo b >&2; exit 3'
    same "$(report .status)" 3
}

@test "a write to /dev/full fails the run" {
    like_plain '$R /bin/echo a >/dev/full 2>err || grep -c "No space left" err' 1
    like_plain '$R yes >>/dev/full 2>err || grep -c "No space left" err' 1
}

@test "output that does not fit its file system fails the run" {
    need_mounts
    run with_mounts "mount -t tmpfs -o size=4k none '$OUTSIDE'; exec >>'$OUTSIDE/out'" \
        "${RUNNER[@]}" head -c 10000 /dev/zero
    # The write that fails is the program's, or the runner's on its behalf.
    [[ $status == 1 || $status == 125 ]]
    contains "$output" "No space left"
}

@test "a stream opened the wrong way round fails as it would outside" {
    like_plain 'echo a >f; $R cat 0>>f 2>/dev/null; echo $?; $R /bin/echo b 1<f 2>/dev/null; echo $?
        cat f' $'1\n1\na'
}

@test "a folder as a stream is refused" {
    refused folder <"$OUTSIDE"
    for descriptor in 1 2; do
        run -125 bounded bash -c "\"\$@\" $descriptor<'$OUTSIDE'" bash "${RUNNER[@]}" true
    done
}

@test "an input file cannot be changed by reopening it" {
    echo old >"$OUTSIDE/in"
    chmod 666 "$OUTSIDE/in"
    run sandbox sh -c 'cat; for path in /proc/self/fd/0 /dev/stdin /proc/[0-9]*/fd/0; do
        echo new >>$path; truncate -s 1 $path; chmod 600 $path; done 2>/dev/null' <"$OUTSIDE/in"
    same "$output" old
    same "$(<"$OUTSIDE/in") $(stat -c %a "$OUTSIDE/in")" "old 666"
}

@test "an output file cannot be read by reopening it" {
    echo secret >"$OUTSIDE/out"
    chmod 666 "$OUTSIDE/out"
    # Through a copy: while a command is redirected, dash's own descriptor 1 is too.
    reopen='timeout "$0" head -1 /proc/self/fd/4 4>&1 >&2; :'
    sh -c "$reopen" 20 >>"$OUTSIDE/out" 2>"$LOG"
    same "$(<"$LOG")" secret
    sandbox sh -c "$reopen" 0.5 >>"$OUTSIDE/out" 2>"$LOG"
    lacks "$(<"$LOG")" secret
    # The caller's own descriptor is write-only, and at the start of the file.
    exec 5>"$OUTSIDE/out"
    echo secret >>"$OUTSIDE/out"
    sandbox sh -c "$reopen" 0.5 >&5 2>"$LOG"
    lacks "$(<"$LOG")" secret
}

@test "an appended file cannot be truncated or overwritten" {
    echo old >"$OUTSIDE/out"
    chmod 666 "$OUTSIDE/out"
    sandbox python3 -c 'import contextlib, fcntl, os
for attempt in (lambda: os.ftruncate(1, 0), lambda: open("/dev/stdout", "w"),
                lambda: fcntl.fcntl(1, fcntl.F_SETFL, 0), lambda: os.lseek(1, 0, 0)):
    with contextlib.suppress(OSError):
        attempt()
print("new")' >>"$OUTSIDE/out"
    same "$(<"$OUTSIDE/out")" $'old\nnew'
}

@test "an input pipe cannot be written to by reopening it" {
    mkfifo -m 666 "$OUTSIDE/fifo"
    exec 5<>"$OUTSIDE/fifo"
    sandbox sh -c 'echo forged >/proc/self/fd/0; :' <"$OUTSIDE/fifo"
    echo genuine >&5
    read -r line <&5
    same "$line" genuine
}

@test "a stream's file keeps its mode" {
    echo a >"$OUTSIDE/in"
    sandbox python3 -c 'import contextlib, os
for descriptor in 0, 1:
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, 0o6777)' <"$OUTSIDE/in" >"$OUTSIDE/out"
    same "$(stat -c %a "$OUTSIDE"/{in,out} | xargs)" "644 644"
}

@test "a device, a file of /proc and a TCP connection are input like any other" {
    serve 0
    export SERVER
    like_plain '$R head -c 5 </dev/zero | wc -c; $R cat </proc/sys/kernel/ostype
        $R cat </dev/tcp/127.0.0.1/$SERVER' $'5\nLinux\nhello'
}

@test "an input file that grows is read to its new end" {
    like_plain 'echo a >in; $R sh -c "cat >&2; echo; until read -r x; do sleep 0.02; done; echo \$x" <in |
        { read -r _; echo b >>in; cat; }' $'a\nb'
}

@test "short writes of several runs into one pipe stay whole" {
    like_plain 'for c in a b c d; do $R python3 -c "import os
for _ in range(3000): os.write(1, b\"$c\" * 99 + b\"\\n\")" & done | (sleep 0.3; sort -u | wc -l)' 4
}

@test "the caller's limit on file size applies to an output file" {
    like_plain 'ulimit -c 0; (ulimit -Sf 8; $R head -c 100000 /dev/zero >out || echo failed) 2>/dev/null
        wc -c <out' $'failed\n8192'
}
