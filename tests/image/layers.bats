# How sbx-image unpacks layers.
# shellcheck disable=SC2154

load store

# unpack LAYER...: sets $ROOT.
unpack() {
    craft layout v1 "$@"
    sbx-image import -q layout:v1 app
    ROOT=$(root_of app)
}

refuses() {
    craft layout v1 "${@:2}"
    fails "$1" import layout:v1 app
}

@test "a whiteout removes a file or a whole folder of a lower layer" {
    unpack 'f a 1; f b 1; f d/e/f 1; d d mode=555' 'f .wh.a ""; f .wh.d ""; f .wh.never ""'
    same "$(files_of app)" b
}

@test "an opaque folder keeps what its own layer put there, before the mark or after" {
    unpack 'f d/a 1; f d/sub/old 1; f d/gone/old 1; f keep 1' \
        'f d/b 2; f d/sub/new 2; f d/.wh..wh..opq ""; f d/c 2'
    same "$(files_of app)" "d d/b d/c d/sub d/sub/new keep"
}

@test "a whiteout spares the file of its own layer, and the top can be opaque" {
    unpack 'f a old; f b old' 'f a new; f .wh.a ""; h c b; f .wh..wh..opq ""'
    same "$(files_of app)" "a c"
    same "$(cat "$ROOT"/{a,c})" newold
}

@test "no whiteout is left in the root, nor anything of aufs" {
    unpack 'f .wh.a ""; f d/.wh..wh..opq ""; d .wh..wh.plnk; f .wh..wh.plnk/1 x; f b 1'
    same "$(files_of app)" b
}

@test "a whiteout under what has become a link removes nothing from the link's target" {
    unpack 'f d/a 1; f target/a 1' 'l d target; f d/.wh.a ""; f d/.wh..wh..opq ""'
    same "$(files_of app)" "d target target/a"
}

@test "a whiteout cannot name its folder or the one above" {
    for name in .wh. .wh.. .wh...; do
        refuses "names no file" 'f a 1' "f $name ''"
    done
}

@test "any type replaces any other" {
    unpack 'f a 1; f b/x 1; l c b; f e 1; p f' 'd a; f b 2; d c; l e a; f f 3'
    same "$(cd "$ROOT" && stat -c '%n %F' ./* | paste -s -d ,)" \
        "./a directory,./b regular file,./c directory,./e symbolic link,./f regular file"
}

@test "hard links share a file, across layers too, until one name is replaced" {
    unpack 'f a 1; h b a; h a a' 'h d/c ./a; f b 2'
    [[ $ROOT/a -ef $ROOT/d/c ]]
    same "$(cat "$ROOT"/{a,b})" 12
}

@test "a hard link to nothing is an error" {
    refuses "cannot link it to 'missing'" 'h a missing'
}

@test "missing parents are made, also behind links" {
    unpack 'f a/b/c 1; l lib usr/lib; l far /opt/deep/er' 'f lib/x 2; f far/y 3'
    same "$(cat "$ROOT"/{a/b/c,usr/lib/x,opt/deep/er/y})" 123
    same "$(stat -c %a "$ROOT/a/b")" 755
    [[ -L $ROOT/lib ]]
}

@test "read-only folders are filled, and keep their mode and time" {
    unpack 'd d mode=555 mtime=5; d d/e mode=500; f d/e/a 1 mode=0; f d/old 1' \
        'f d/e/b 2; f d/.wh.old ""; f d/x/y/z 3'
    same "$(files_of app)" "d d/e d/e/a d/e/b d/x d/x/y d/x/y/z"
    same "$(stat -c '%a %Y' "$ROOT"/d{,/e,/e/a} | paste -s -d ,)" "555 5,500 1000000000,0 1000000000"
    sbx-image rm app
    store_is_empty
}

@test "the caller's umask changes nothing" {
    craft layout v1 'f a/b 1 mode=666'
    (umask 777 && sbx-image import -q layout app)
    same "$(stat -c %a "$(root_of app)"{,/a,/a/b} | paste -s)" $'755\t755\t666'
}

@test "long names, and names in any encoding, arrive byte for byte" {
    long=$(printf 'n%.0s' {1..250})
    names=("$long/$long/$long" $'caf\xc3\xa9' $'cafe\xcc\x81' $'caf\xe9' 'a b')
    unpack "$(printf 'f "%s" 1;' "${names[@]}") l link $long/$long"
    for name in "${names[@]}" "link/$long"; do
        [[ -f $ROOT/$name ]]
    done
}

@test "GNU tar's own long names and sparse files" {
    long=$(printf 'n%.0s' {1..200})
    mkdir tree
    truncate -s 8M "tree/$long"
    echo middle | dd of="tree/$long" bs=1M seek=4 conv=notrunc status=none
    tar -C tree --format gnu --sparse -cf layer.tar .
    unpack layer.tar
    cmp "tree/$long" "$ROOT/$long"
    (($(stat -c %b "$ROOT/$long") < 1024))
}

@test "a user's attributes are kept; labels, capabilities and overlayfs's are skipped" {
    need getfattr setfattr
    setfattr -n user.probe . || skip "this file system has no attributes"
    unpack 'f a 1 mode=444 x:user.note=hello x:security.selinux=system_u:object_r:bin_t:s0
        x:security.capability=x x:trusted.overlay.redirect=/etc;
        d d mode=555 x:user.note=there x:user.overlay.opaque=y x:trusted.overlay.opaque=y'
    run -0 getfattr --absolute-names -d -m '^(user|trusted|security.cap)' "$ROOT"/{a,d}
    same "$(grep '=' <<<"$output")" $'user.note="hello"\nuser.note="there"'
}

@test "there are no devices and no set-id programs" {
    unpack 'c dev/null; h dev/again dev/null; f su 1 mode=6755; d tmp mode=1777; p fifo'
    same "$(files_of app)" "dev fifo su tmp"
    same "$(stat -c %a "$ROOT"/{su,tmp} | paste -s)" $'755\t1777'
}

@test "root keeps the owners, and an ordinary user owns all" {
    unpack 'f a 1 uid=1234 gid=2345'
    expected="$EUID:$(id -g) false"
    ! is_root || expected="1234:2345 true"
    same "$(stat -c %u:%g "$ROOT/a") $(sbx-image inspect app | jq .has_owners)" "$expected"
}

@test "no link leads an entry out of the root" {
    mkdir outside
    echo precious >outside/file
    unpack "l abs $PWD/outside; l up ../../../../../../../../../../../..$PWD/outside;
        l file $PWD/outside/file; f abs/new 1; f up/newer 1; f file changed; f /absolute 1" \
        'f abs/.wh.file ""; f up/.wh..wh..opq ""; d abs mode=700'
    same "$(ls outside) $(<outside/file) $(stat -c %a outside)" "file precious 755"
    same "$(cd "$ROOT$PWD/outside" && echo *)" "new newer"
    [[ -f $ROOT/absolute ]]
}

@test "a path with .. is refused, and so is a hard link to a file outside" {
    echo precious >file
    refuses "outside the root" 'f ../escape 1'
    refuses "outside the root" 'f a/../../escape 1'
    refuses "outside the root" "h a ../../../../../../..$PWD/file"
    refuses "cannot link it" "h a $PWD/file"
    refuses "cannot link it" "l out $PWD; h a out/file"
    same "$(stat -c %h file)" 1
}

@test "a loop of links and a path too deep are errors" {
    refuses "Too many levels" 'l a b; l b a; f a/x 1'
    refuses "folders deep" "f $(printf 'a/%.0s' {1..300})x 1"
}

@test "an image that expands past the limit is refused, until that is raised" {
    craft layout v1 'z a 3000000' 'z b 3000000'
    fails "expands to more than 4.0M" import --max-size 4M layout
    contains "$output" "larger --max-size"
    sbx-image import -q --max-size 8M layout
}

@test "many empty files count towards the limit" {
    craft layout v1 "$(printf 'f %s "";' {1..600})"
    fails "expands to more than" import --max-size 2M layout
}

@test "by default, a small file cannot claim a huge one" {
    mkdir tree
    truncate -s 2G tree/hole
    tar -C tree --sparse -czf bomb.tar.gz .
    fails "expands to more than 1.0G" import bomb.tar.gz
    sbx-image import -q --max-size 3G bomb.tar.gz
}

@test "a layer may be gzip, zstd, plain or empty" {
    need zstd
    touch empty
    for method in gzip zstd none; do
        unpack --compress $method "f $method 1" empty ''
        same "$(files_of app)" $method
    done
}

@test "memory does not grow with the layer" {
    for size in 1 100; do
        craft layout v1 "z a ${size}000000"
        python3 -c 'import os, subprocess, sys
print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)' \
            sbx-image import -q layout >"kib.$size"
    done
    (($(<kib.100) < $(<kib.1) + 4096))
}

@test "so do the folders that are made behind a link" {
    craft layout v1 "l far $(printf 'a/%.0s' {1..100}); f far/x 1"
    fails "expands to more than" import --max-size 200K layout
    sbx-image import -q --max-size 1M layout
}

@test "a layer may stop at the end of its last file, as umoci insert's do, but not before" {
    need umoci
    echo hello >file
    craft layout v1 'f a 1'
    umoci insert --rootless --image layout:v1 file /file
    sbx-image import -q layout app
    same "$(<"$(root_of app)/file")" hello
    sbx-image rm app
    tar -c file | head -c 515 >cut.tar
    craft other v1 cut.tar
    fails "cut short" import other
}

@test "a layer is decompressed and parsed in a jail" {
    need strace
    craft layout v1 'f a 1'
    strace -f -ff -o trace -e trace=seccomp,read,openat sbx-image import -q layout:v1 app
    # Of the children, each loads its filter before it reads, and opens nothing.
    mapfile -t children < <(grep -L openat trace.*)
    same "${#children[@]}" 2
    for child in "${children[@]}"; do
        contains "$(head -n 1 "$child")" "seccomp(SECCOMP_SET_MODE_FILTER"
    done
}
