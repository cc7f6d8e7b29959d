# sbx-cp.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load stay

copy() {
    bounded sbx-cp "$@"
}

make_tree() {
    mkdir -p "$1/deep/er" "$1/empty" "$1/closed"
    head -c 300000 /dev/urandom >"$1/deep/er/data"
    printf x >"$1/"$'odd \n\377 -name:'
    : >"$1/nothing"
    script "$1/closed/tool" true
    ln -s ../nowhere "$1/dangling"
    ln -s deep/er "$1/link"
    touch -d 2001-02-03 "$1/nothing"
    chmod 555 "$1/closed"
}

# survey FOLDER
survey() {
    (cd "$1" && find . -mindepth 1 -printf '%p %y %m %l\0' -type f -printf '%p %Ts\0' | sort -z |
        md5sum && find . -type f -exec md5sum {} + | sort)
}

@test "a tree comes back as it went in" {
    make_tree "$OUTSIDE/tree"
    stay
    copy "$OUTSIDE/tree" job:/tmp/there
    inside /tmp/there/closed/tool
    inside touch /tmp/there/deep/mine
    inside rm /tmp/there/deep/mine
    copy job:/tmp/there back
    same "$(survey back)" "$(survey "$OUTSIDE/tree")"
}

@test "destinations are read as cp reads them" {
    mkdir -p src out
    echo one >src/file
    stay
    copy src job:/tmp
    copy src/. job:/tmp/flat
    copy src/file job:/tmp/flat/other
    same "$(inside cat /tmp/src/file /tmp/flat/file /tmp/flat/other)" $'one\none\none'
    inside sh -c 'echo two >/tmp/src/file'
    copy job:/tmp/src/file out
    copy job:/tmp/src .
    same "$(cat out/file src/file)" $'two\ntwo'
    run -1 copy src/file job:/tmp/no/such/place
    contains "$output" "No such file"
    run -1 copy job:/tmp/missing out
    contains "$output" /tmp/missing
    run -1 copy src job:/tmp/flat/file
}

@test "- is a tar archive" {
    make_tree tree
    ln tree/nothing tree/twin
    stay
    tar -C tree -cz . | copy - job:/tmp/there
    mkdir back
    copy job:/tmp/there - | tar -C back -x
    same "$(survey back/there)" "$(survey tree)"
    run -1 copy - job:/tmp/there <<<"no archive"
    truncate -s 100K hole
    tar -Sc hole | copy - job:/tmp
    inside cat /tmp/hole | cmp - hole
    "$TOOLS/forge.py" 'file("far"); displace(1 << 20)' >far.tar
    run -1 copy - job:/tmp <far.tar
    contains "$output" "'far' holds more than its header says"
    tar -C tree -czf damaged.tgz deep
    printf damage | dd of=damaged.tgz bs=1 seek=150000 conv=notrunc status=none
    run -1 copy - job:/tmp <damaged.tgz
    contains "$output" damaged
}

@test "it has the rights of the sandbox, and no more" {
    echo secret >"$OUTSIDE/file"
    stay
    run -1 copy "$OUTSIDE/file" job:here
    contains "$output" "Read-only file system"
    run -1 copy "job:$OUTSIDE/file" got
    [[ ! -e here && ! -e got ]]
    sbx-kill job
    stay -w --ro "$OUTSIDE"
    copy "$OUTSIDE/file" job:here
    copy "job:$OUTSIDE/file" got
    same "$(cat here got)" $'secret\nsecret'
}

@test "links in the sandbox lead to no file of the host" {
    echo secret >"$OUTSIDE/file"
    echo new >new
    stay
    inside ln -s "$OUTSIDE" /tmp/link
    run -1 copy -L job:/tmp/link/file got
    run -1 copy new job:/tmp/link/file
    copy job:/tmp/link got
    same "$(readlink got) $(<"$OUTSIDE/file")" "$OUTSIDE secret"
    # A second copy must not go through the link that the first has left.
    mkdir out
    inside sh -c 'mkdir /tmp/a && ln -s "$0" /tmp/a/d' "$OUTSIDE"
    copy job:/tmp/a out
    inside sh -c 'rm /tmp/a/d && mkdir /tmp/a/d && echo spoilt >/tmp/a/d/file'
    copy job:/tmp/a out || :
    same "$(<"$OUTSIDE/file")" secret
}

@test "a sandbox that swaps links in a shared folder meanwhile gains nothing" {
    local i
    echo secret >"$OUTSIDE/file"
    mkdir -p shared/d
    echo plain >shared/d/file
    stay --rw shared -C shared sh -c 'ln -s "$0" l; echo spoilt >/tmp/file
        for i in $(seq 100000); do mv -T d t; mv -T l d; mv -T d l; mv -T t d; done' "$OUTSIDE"
    wait_until inside test -e /tmp/file
    for i in {1..10}; do
        copy shared/d/file "job:/tmp/got.$i" || :
        copy shared "job:/tmp/got.all.$i" || :
        copy job:/tmp/file shared/d/file || :
    done 2>/dev/null
    same "$(ls "$OUTSIDE") $(<"$OUTSIDE/file")" "file secret"
    run -1 inside grep -rs secret /tmp --exclude-dir='bats*' --exclude-dir='sbx-test*'
}

@test "setuid bits and special files do not come out" {
    stay
    inside sh -c 'mkdir /tmp/d; cd /tmp/d; echo >tool; chmod 6755 tool; mkfifo pipe'
    run -1 copy job:/tmp/d out
    contains "$output" pipe
    same "$(ls out) $(stat -c %a out/tool)" "tool 755"
    mkfifo out/pipe
    run -1 copy - job:/tmp/back < <(tar -C out -c pipe tool)
    same "$(inside ls /tmp/back)" tool
}

@test "a copy that does not fit fails, and the sandbox goes on" {
    head -c 3M /dev/urandom >big
    stay --disk 1M
    run -1 copy big job:/tmp/big
    contains "$output" "No space left"
    inside true
}

@test "a file that is copied onto itself stays whole, however it is granted" {
    head -c 1M /dev/urandom >"$OUTSIDE/original"
    cp "$OUTSIDE/original" big
    cp big "$OUTSIDE/alone"
    stay -w --rw "$OUTSIDE/alone" --rw big:/tmp/mounted
    copy "$OUTSIDE/alone" "job:$OUTSIDE/alone"
    copy big job:/tmp/mounted
    copy big job:
    cmp big "$OUTSIDE/original"
    cmp "$OUTSIDE/alone" "$OUTSIDE/original"
    echo short >short
    copy short "job:$OUTSIDE/alone"
    same "$(<"$OUTSIDE/alone")" short
}

@test "a link that was copied out is not followed by a later copy, and the user's is" {
    echo mine >"$OUTSIDE/file"
    stay
    inside sh -c 'ln -s "$0" /tmp/link; echo theirs >/tmp/file' "$OUTSIDE"
    copy job:/tmp/link result
    run -1 copy job:/tmp/file result
    contains "$output" "copied out of a sandbox"
    run -1 copy result/file job:/tmp/got
    same "$(<"$OUTSIDE/file")" mine
    ln -s "$OUTSIDE" own
    copy job:/tmp/file own
    same "$(<"$OUTSIDE/file")" theirs
}

@test "a link that the sandbox can change is not followed, and the path behind it is" {
    echo mine >"$OUTSIDE/file"
    stay -w
    inside sh -c 'ln -s "$0" link; echo theirs >/tmp/file' "$OUTSIDE"
    run -1 copy link/file job:/tmp/got
    contains "$output" "a sandbox can change"
    run -1 copy job:/tmp/file link/file
    same "$(<"$OUTSIDE/file")" mine
    copy job:/tmp/file "$OUTSIDE/file"
    same "$(<"$OUTSIDE/file")" theirs
}

@test "a tilde is the sandbox's home folder" {
    echo text >"$OUTSIDE/file"
    mkdir "$OUTSIDE/out"
    HOME=/home/other stay -w
    copy "$OUTSIDE/file" job:'~'
    copy "$OUTSIDE/file" job:'~/second'
    copy "$OUTSIDE/file" job:'./~'
    same "$(inside cat /home/other/file /home/other/second './~' | xargs)" "text text text"
    copy job:'~/second' "$OUTSIDE/back"
    same "$(<"$OUTSIDE/back")" text
    copy job:'~' "$OUTSIDE/out"
    same "$(cat "$OUTSIDE"/out/{file,second} | xargs)" "text text"
}
