# The files that sbx-image import takes.
# shellcheck disable=SC2154

load store

two_layers() {
    craft layout v1 --config '{"Env": ["A=1"], "Cmd": ["x"]}' 'f a 1; f b 1' 'f .wh.a ""; f c 2'
}

copy() {
    need skopeo
    skopeo --insecure-policy --tmpdir "$BATS_TEST_TMPDIR" copy -q "$@"
}

# spoil FILE: changes one byte, near its end.
spoil() {
    printf '\xff' | dd of="$1" bs=1 seek=$(($(stat -c %s "$1") - ${2:-6})) conv=notrunc status=none
}

@test "a layout is named after its folder and tag, and keeps its digest" {
    two_layers
    same "$(sbx-image import ./layout/)" "layout:v1 $DIGEST"
    same "$(files_of layout:v1)" "b c"
    same "$(sbx-image inspect layout:v1 | jq -c '[.digest, .env, .command, (.layers | length)]')" \
        "[\"$DIGEST\",[\"A=1\"],[\"x\"],2]"
}

@test "an OCI archive and a docker save, plain, compressed or piped" {
    need zstd
    two_layers
    copy oci:layout:v1 oci-archive:oci.tar:example.org/team/app:2
    copy oci:layout:v1 docker-archive:saved.tar:example.org/team/app:2
    gzip -k ./*.tar
    zstd -q ./*.tar
    for file in {oci,saved}.tar{,.gz,.zst}; do
        contains "$(sbx-image import "$file")" "example.org/team/app:2 sha256:"
        same "$(files_of example.org/team/app:2)" "b c"
        sbx-image prune -qa
        # shellcheck disable=SC2002
        cat "$file" | sbx-image import -q - piped
        same "$(files_of piped)" "b c"
        sbx-image prune -qa
    done
    store_is_empty
}

@test "a docker save that links a repeated layer" {
    craft layout v1 'f a 1' 'f b 1' 'f a 1'
    copy oci:layout:v1 docker-archive:saved.tar:app:1
    mkdir parts
    tar -C parts -xf saved.tar
    jq --args '.[0].Layers[2] = $ARGS.positional[0]' "$(cd parts && for link in */layer.tar; do
        [[ $(tar -tf "$link") != a ]] || { echo "$link" && break; }
    done)" <parts/manifest.json >manifest.json
    mv -f manifest.json parts
    tar -C parts -cf linked.tar .
    sbx-image import -q linked.tar
    same "$(files_of app:1)" "a b"
}

@test "a docker save whose files have other names than digests" {
    two_layers
    copy oci:layout:v1 docker-archive:saved.tar:app:1
    mkdir saved parts parts/layers
    tar -C saved -xf saved.tar
    part() { cp "saved/$(jq -r ".[0]$1" saved/manifest.json)" "parts/$2"; }
    part '.Layers[0]' layers/base.tar
    part '.Layers[1]' top.tar
    touch parts/note{1..20}
    for config in config.json "$(jq -r '.[0].Config' saved/manifest.json)" "$(printf 'long%.0s' {1..20})"; do
        part .Config "$config"
        jq --arg config "$config" '.[0] += {Config: $config, Layers: ["layers/base.tar", "./top.tar"]}' \
            saved/manifest.json >parts/manifest.json
        tar -C parts -cf first.tar manifest.json "$config" layers top.tar
        tar -C parts -czf last.tar note{1..20} layers top.tar "$config" manifest.json
        for file in first.tar last.tar; do
            contains "$(sbx-image import - app:1 <"$file")" "app:1 sha256:"
            same "$(files_of app:1)" "b c"
            same "$(sbx-image inspect app:1 | jq -c .env)" '["A=1"]'
            sbx-image prune -qa
        done
    done
    tar -C parts -cf lacking.tar manifest.json "$config" layers
    fails "'./top.tar' is missing" import lacking.tar
    store_is_empty
}

@test "a root with many files and a manifest.json of its own stays a root" {
    mkdir tree
    touch tree/file{1..20}
    echo '[{"Config": "site"}]' >tree/manifest.json
    tar -C tree -cf site.tar file{1..20} manifest.json
    sbx-image import -q site.tar
    contains "$(files_of site)" "file9 manifest.json"
}

@test "a tarball of a root is named after the file" {
    mkdir -p tree/etc
    echo '[]' >tree/manifest.json
    tar -C tree -czf 'My Root.tar.gz' .
    contains "$(sbx-image import 'My Root.tar.gz')" "my-root:latest sha256:"
    same "$(files_of my-root)" "etc manifest.json"
    run -1 sbx-image import - <'My Root.tar.gz'
    contains "$output" "give a NAME"
}

@test "Debian arrives as tar unpacks it, and through umoci as well" {
    need umoci
    need_debian
    umoci init --layout layout
    umoci new --image layout:v1
    gzip -dc "$DEBIAN" >debian.tar
    umoci raw add-layer --image layout:v1 debian.tar
    sbx-image import -q layout debian
    run -1 tar -C "$(root_of debian)" --exclude './dev/*' --numeric-owner -df debian.tar
    # Only what is left out on purpose differs.
    same "$(grep -v 'Mode differs\|id differs' <<<"$output")" ""
    same "$(grep -c 'Mode differs' <<<"$output")" "$(tar -tvf debian.tar | grep -c '^[-h].\{2,5\}[sS]')"
    contains "$(sbx-run --image debian dpkg-query -W bash)" bash
}

@test "what umoci repacks, with its whiteouts" {
    need umoci
    craft layout v1 'f a 1; f d/x 1; f d/y 1'
    umoci unpack --rootless --image layout:v1 bundle
    rm -r bundle/rootfs/{a,d/x}
    touch bundle/rootfs/new
    umoci repack --image layout:v2 bundle
    sbx-image import -q layout:v2 app
    same "$(files_of app)" "d d/y new"
}

@test "of several images, all are stored, or the one that FILE:TAG names" {
    craft layout v1 'f one 1'
    craft layout v2 'f two 1'
    fails "choose one with FILE:TAG; it has v1, v2" import layout app
    fails "no image tagged v3; it has v1, v2" import layout:v3
    sbx-image import -q layout:v2 app
    same "$(files_of app)" two
    sbx-image import -q layout
    same "$(sbx-image ls -q | sort | paste -s -d ' ')" "app:latest layout:v1 layout:v2"
}

@test "an index gives the host's platform, or the chosen one" {
    craft layout v1 --platforms unknown/unknown,linux/arm/v6,linux/arm/v7,host 'f p @PLATFORM@'
    fails "no image for linux/s390x, only for linux/arm/v6, linux/arm/v7" import layout \
        --platform linux/s390x
    sbx-image import -q layout host
    sbx-image import -q --platform linux/arm/v7 layout arm
    [[ $(<"$(root_of host)/p") == linux/a[mr][dm]64 ]]
    same "$(<"$(root_of arm)/p")" linux/arm/v7
}

@test "another processor brings a warning, and another system an error" {
    craft layout v1 --platforms windows/amd64 'f a 1'
    fails "not for Linux" import layout
    craft layout v1 --platforms linux/mips 'f a 1'
    run -0 sbx-image import layout
    contains "$output" "is for linux/mips, not for"
}

@test "every blob is verified" {
    two_layers
    for blob in layout/blobs/sha256/*; do
        cp "$blob" good
        spoil "$blob"
        fails "${blob##*/}: it does not match its digest" import layout
        tar -C layout -cf archive.tar .
        fails "${blob##*/}: it is missing or damaged" import archive.tar
        rm "$blob"
        fails "${blob##*/}: cannot open it" import layout
        mv good "$blob"
        store_is_empty
    done
    sbx-image import -q layout
}

@test "a layer must be what the configuration says" {
    zeros=sha256:$(printf '0%.0s' {1..64})
    craft layout v1 --top "{\"rootfs\": {\"diff_ids\": [\"$zeros\"]}}" 'f a 1'
    fails "does not match its digest" import layout
    craft layout v1 --top "{\"rootfs\": {\"diff_ids\": [\"$zeros\"]}}" 'f a 1' 'f b 1'
    fails "it has 2 layers, and its configuration lists 1" import layout
}

@test "a digest is never taken for a path" {
    two_layers
    sed -i 's|sha256:[0-9a-f]*|sha256:../../oci-layout|' layout/index.json
    fails "64 lower-case hexadecimal digits" import layout
}

@test "a damaged or unfinished tarball is refused" {
    head -c 300000 /dev/urandom >data
    tar -cf whole.tar data
    gzip -k whole.tar
    head -c 200000 whole.tar >cut.tar
    head -c -4 whole.tar.gz >cut.tar.gz
    cp whole.tar.gz bad.tar.gz
    spoil bad.tar.gz 100000
    cmp -s whole.tar.gz bad.tar.gz && spoil bad.tar.gz 100001
    fails "not a whole tar archive" import cut.tar
    head -c $((512 * (1 + (300000 + 511) / 512))) whole.tar >cut.tar
    fails "cut short" import cut.tar
    fails "damaged or cut short" import cut.tar.gz
    fails "damaged or cut short" import bad.tar.gz
}

@test "what is no image gets a message that says so" {
    touch empty
    seq 1000 >text
    mkdir folder
    fails "it is empty" import empty
    fails "not a whole tar archive" import text
    fails "--rootfs" import folder
    fails "No such file" import missing
    fails "it is a device" import /dev/zero
    craft layout v1 --layer-type application/vnd.cncf.helm.chart.content.v1.tar+gzip text
    fails "no image to run" import layout
    craft layout v1 --config '{"Cmd": "sh"}' 'f a 1'
    fails "'Cmd' is a string, not a list" import layout
}

@test "a bad name is refused before anything is read" {
    fails "lower-case" import missing App
    fails "a tag has" import missing app:-x
    fails "lower-case" import missing a/../b
    fails "named by a tag" import missing "app@sha256:$(printf '0%.0s' {1..64})"
}

@test "text from an image is escaped" {
    craft layout v1 $'f "../\e[2J" 1'
    fails '\x1b[2J' import layout
    craft layout v1 --top '{"architecture": "\u001b[2J"}' 'f a 1'
    run -0 sbx-image import layout
    lacks "$output$(sbx-image ls)$(sbx-image ls --json)" $'\e'
}

@test "a docker save as Jib writes it, or with an empty index" {
    two_layers
    copy oci:layout:v1 docker-archive:saved.tar:app:1
    mkdir parts
    tar -C parts -xf saved.tar
    mv "parts/$(jq -r '.[0].Config' parts/manifest.json)" parts/config.json
    jq '.[0].Config = "config.json"' parts/manifest.json >manifest.json
    mv -f manifest.json parts
    echo '{"manifests": null}' >parts/index.json
    tar -C parts -c . | sbx-image import -q -
    same "$(files_of app:1)" "b c"
}

@test "images with no tag each get one, and a layout in a folder is no root" {
    craft layout v1 'f one 1'
    craft layout v2 'f two 1'
    tar -cf wrapped.tar layout
    fails "tar -C FOLDER" import wrapped.tar
    jq '.manifests[] |= (del(.annotations) | .platform = {os: "linux", architecture: "amd64"})' \
        layout/index.json >index.json
    mv index.json layout
    fails "several images" import layout app
    sbx-image import -q layout
    same "$(sbx-image ls -q | wc -l) $(files_of "layout:${DIGEST:7:12}")" "2 two"
}
