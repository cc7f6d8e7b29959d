# The caches of package clients and compilers, and the clients' settings.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

CACHES=(.cache/pip .cache/uv .npm/_cacache .local/share/pnpm/store .cargo/registry .cargo/git
    go/pkg/mod .m2/repository .gradle/caches/modules-2 .gradle/wrapper/dists)

# Without the variables of whoever runs the tests.
forget_variables() {
    local name
    for name in $(compgen -e); do
        [[ ${name^^} != @(XDG_@(CACHE|CONFIG|DATA)_HOME|@(PIP|UV|NPM|PNPM|CARGO|GRADLE|COREPACK)_*|GO*|CI) ]] ||
            unset "$name"
    done
    PATH=$SBX_BUILD:/usr/bin:/bin
}

# fill CACHE...: each gets the file old/file.
fill() {
    local cache
    forget_variables
    for cache; do
        mkdir -p "$HOME/$cache/old"
        echo hosts >"$HOME/$cache/old/file"
    done
}

snapshot() {
    (cd "$HOME" && find . -printf '%p %m %s %T@\n' | sort)
}

# in_each SCRIPT OPTION...: runs it in every cache, and prints its distinct lines with their counts.
in_each() {
    sandbox "${@:2}" sh -ec 'for cache; do cd ~/$cache; '"$1"'; done' sh "${CACHES[@]}" | sort | uniq -c | xargs
}

@test "the download caches can be read and seem writable, but the host's never change" {
    fill "${CACHES[@]}"
    before=$(snapshot)
    for option in --no-cwd -w; do
        same "$(in_each 'cat old/file; echo changed >>old/file; mkdir new; mv new old/; cat old/file; rm -r old; ls' $option)" \
            "10 changed 20 hosts"
        same "$(snapshot)" "$before"
    done
}

@test "the clients' credentials, logs and build caches are not shown" {
    fill "${CACHES[@]}" .cache/go-build .gradle/caches/8.0 .npm/_logs
    for file in .cargo/credentials.toml .gradle/gradle.properties .m2/settings-security.xml .netrc \
        .cache/{go-build,huggingface}/file .gradle/caches/8.0/file .npm/_logs/file; do
        mkdir -p "$(dirname "$HOME/$file")"
        echo hunter2 >"$HOME/$file"
    done
    run -1 sandbox -w sh -c 'grep -r hunter2 ~'
    run -0 sandbox -w --ro "$HOME/.npm/_logs" sh -c 'grep -r hunter2 ~'
}

@test "a cache's index is left out once it holds a credential" {
    fill .npm/_cacache .cache/{pip,uv}
    indexes=("$HOME"/{.npm/_cacache/index-v5,.cache/pip/http-v2,.cache/uv/simple-v9})
    files=("${indexes[0]}/ab" "${indexes[1]}/ab" "${indexes[2]}/a.rkyv")
    mkdir "${indexes[@]}"
    echo '{"url":"https://npm.example.org/@scope/a"}' | tee "${files[@]}"
    same "$(sandbox cat "${files[@]}" | wc -l)" 3
    printf '\0Authorization\xb2Basic hunter2\0' | tee -a "${files[@]:1}"
    echo "{\"url\":\"https://user:hun'ter2@npm.example.org/a\"}" >>"${files[0]}"
    same "$(sandbox sh -ec 'for index; do ls $index; touch $index/new; cat $index/../old/file; done' sh "${indexes[@]}" | xargs)" \
        "hosts hosts hosts"
}

@test "the search of npm's large index is repeated once npm has run" {
    fill .npm/_cacache .npm/_logs
    index=$HOME/.npm/_cacache/index-v5/ab
    mkdir -p "$index"
    touch "$index"/{1..100}
    sandbox cat "$index/1"
    echo '"authorization":"Bearer hunter2"' >"$index/1"
    touch "$HOME/.npm/_logs/new"
    run -1 sandbox cat "$index/1"
}

@test "a cache is left out if the client would have written a URL's token to it" {
    fill .m2/repository .cache/{pip,uv}
    echo '<settings><mirrors><mirror><url>https://u:hunter2@example.org/</url></mirror></mirrors></settings>' \
        >"$HOME/.m2/settings.xml"
    same "$(UV_INDEX=https://example.org/a1b2c3d4e5f6a7b8/ PIP_INDEX_URL=https://u:p@example.org/ \
        sandbox sh -c 'cd; find . -name old')" ./.cache/pip/old
}

@test "with -w, what a run adds is kept for that project's next -w run, and for no other" {
    fill "${CACHES[@]:0:5}"
    CACHES+=(.cache/go-build .cache/ccache .gradle/caches/build-cache-1)
    list='cat $(find ~ -name added) </dev/null | wc -l'
    sandbox -w sh -ec 'for cache; do mkdir -p ~/$cache; echo new >~/$cache/added; done; touch ~/added' sh "${CACHES[@]}"
    same "$(sandbox -w sh -c "$list; ls ~")" $'13\ngo'
    same "$(sandbox sh -c "$list")" 0
    same "$(sandbox --cow . sh -c "$list")" 0
    same "$(cd "$OUTSIDE" && sandbox -w sh -c "$list")" 0
    same "$(sandbox -w sh -c "$list")" 13
    same "$(find "$HOME" -name added)" ""
}

@test "other runs leave nothing" {
    fill .cache/pip go/pkg/mod
    for option in --no-cwd --cow=. "--rw=$OUTSIDE"; do
        sandbox "$option" sh -ec 'echo new | tee ~/.cache/pip/added ~/go/pkg/mod/added >~/.cache/added'
    done
    same "$(find "$BATS_TEST_TMPDIR" -name added)" ""
}

@test "a new folder at the same path does not inherit the caches" {
    fill .cache/pip
    mkdir project
    (cd project && sandbox -w sh -c 'echo planted | tee ~/.cache/pip/file >~/.cache/file')
    mv project old
    mkdir project
    same "$(cd project && sandbox -w sh -c 'find ~/.cache -name file ! -path "*/old/*"')" ""
    same "$(grep -rl planted "$SBX_STORE_DIR")" ""
}

@test "changes add up over many runs, also in read-only folders, and no removal hides the host's files" {
    fill go/pkg/mod
    step() { sandbox -w sh -ec "cd ~/go/pkg/mod; $1"; }
    step 'mkdir -p a/b; echo 1 >a/b/one; echo 2 >old/two; chmod -R a-w a'
    step 'chmod u+w a/b; echo 3 >a/b/three; chmod u-w a/b; rm old/file'
    step 'rm -r old; mkdir old; echo 4 >old/four; echo 5 >five'
    step 'rm five; mkdir five; touch five/six'
    step true
    touch "$HOME/go/pkg/mod/old/later"
    same "$(step 'find . -type f | sort | xargs')" "./a/b/one ./a/b/three ./five/six ./old/file ./old/four ./old/later"
    same "$(cd "$SBX_STORE_DIR"/caches/* && echo [0-9]*)" "0 1"
}

@test "runs at the same time each keep what they add, also when one is killed" {
    fill .cargo/registry
    sandbox -w sh -c 'touch ~/.cargo/registry/first'
    start -w sh -c 'touch ~/.cargo/registry/long; echo ready; sleep "$1"' sh "$LONG"
    for name in second third; do
        sandbox -w sh -ec 'cd ~/.cargo/registry; cat first; touch "$1"' sh "$name"
    done
    kill -KILL "$RUNNER_PID"
    wait_until no_survivor
    same "$(sandbox -w sh -c 'ls ~/.cargo/registry' | xargs)" "first long old second third"
}

@test "runs that share Cargo's folders share its locks" {
    ! { in_vm || in_gvisor; } || skip "a guest's locks are its own"
    fill
    start -w sh -c 'exec flock ~/.cargo/.package-cache sh -c "echo ready; exec sleep $1"' sh "$LONG"
    run -1 sandbox -w flock --nonblock "$HOME/.cargo/.package-cache" true
    (cd "$OUTSIDE" && sandbox -w flock --nonblock "$HOME/.cargo/.package-cache" true)
}

@test "what was fetched before the host had that cache stays, and the host's new files show" {
    fill
    sandbox -w sh -c 'touch ~/go/pkg/mod/early'
    fill go/pkg/mod
    sandbox -w sh -c 'mkdir ~/go/pkg/mod/both; touch ~/go/pkg/mod/both/ours'
    mkdir "$HOME/go/pkg/mod/both"
    touch "$HOME/go/pkg/mod/both/theirs"
    same "$(sandbox -w sh -c 'cd ~/go/pkg/mod; echo early both/*')" "early both/ours both/theirs"
}

@test "a link that a run leaves in the kept caches leads a later run nowhere" {
    fill
    echo hunter2 >"$OUTSIDE/file"
    sandbox -w sh -c 'ln -s "$1" ~/.cache/pip; ln -s "$1" ~/.cache/node; chmod 0 ~/.npm' sh "$OUTSIDE"
    fill .cache/pip .cache/node/corepack .npm/_cacache
    same "$(sandbox -w sh -c 'cat ~/.cache/pip/*/file ~/.cache/node/*/old/file ~/.npm/*/old/file' | xargs)" \
        "hosts hosts hosts"
    same "$(ls "$OUTSIDE")" file
}

@test "caches are found where variables and settings move them" {
    fill
    mkdir -p "$OUTSIDE"/{xdg/pip/http-v2,npm/_cacache/index-v5,go/pkg/mod/cache/download,cargo/registry/index} \
        "$OUTSIDE"/{store/v10,maven/org/apache/maven} "$HOME"/{.m2,.config/go}
    printf 'cache = %s\r\nstore-dir="%s"\r\n' "$OUTSIDE/npm" "$OUTSIDE/store" >"$HOME/.npmrc"
    echo "GOPATH=$OUTSIDE/go:/nowhere" >"$HOME/.config/go/env"
    echo "<settings><localRepository>$OUTSIDE/maven</localRepository></settings>" >"$HOME/.m2/settings.xml"
    XDG_CACHE_HOME=$OUTSIDE/xdg CARGO_HOME=$OUTSIDE/cargo run -0 sandbox sh -ec '
        for cache in ~/.cache/pip ~/.npm/_cacache $GOMODCACHE $CARGO_HOME/registry ~/.m2/repository \
            $(sed s/store-dir=// ~/.config/pnpm/rc); do ls $cache; touch $cache/new; done'
    same "$(xargs <<<"$output")" "http-v2 index-v5 cache index org v10"
    PIP_CACHE_DIR=$PWD/a:b sandbox -w sh -c 'mkdir "$PIP_CACHE_DIR"'
    [[ -d a:b ]]
}

@test "neither a link nor a variable shows a folder that is no cache" {
    fill
    echo hunter2 >"$OUTSIDE/file"
    mkdir "$HOME/.cache"
    ln -s "$OUTSIDE" "$HOME/.cache/pip"
    UV_CACHE_DIR=$OUTSIDE run -1 sandbox sh -c 'cat ~/.cache/pip/file ~/.cache/uv/file'
    lacks "$output" hunter2
    mkdir "$OUTSIDE/http"
    same "$(sandbox sh -c 'cat ~/.cache/pip/file')" hunter2
}

@test "grants, --hide and --no-toolchains decide over the caches" {
    fill .cache/pip .cache/models .cargo/registry
    same "$(sandbox -w --ro "$HOME/.cache/models" sh -c 'cat ~/.cache/models/old/file; touch ~/.cache/new')" hosts
    read_only -w --ro "$HOME/.cache/pip" touch "$HOME/.cache/pip/new"
    prints_nothing -w --tmpfs "$HOME/.cargo/registry" ls "$HOME/.cargo/registry"
    prints_nothing -w --hide "$HOME/.cache/pip" ls "$HOME/.cache/pip"
    prints_nothing -w --no-toolchains ls -A "$HOME"
    sandbox --rw "$HOME/.cache/pip" touch "$HOME/.cache/pip/new"
    [[ -e $HOME/.cache/pip/new ]]
}

@test "sbx-snap lists and removes a project's caches" {
    fill
    sandbox -w true
    same "$(sbx-snap ls -q)" ""
    sandbox -w sh -c 'echo data >~/.cache/file'
    same "$(sbx-snap ls --json | jq -r '.[] | "\(.kind) \(.folders[0]) \(.size_bytes > 0)"')" "caches $PWD true"
    sbx-snap rm "$(sbx-snap ls -q)"
    prints_nothing -w ls -A "$HOME/.cache"
}

@test "caches that outgrow the store end the run, and those unused for a month are dropped" {
    fill
    SBX_STORE_SIZE=4M run -125 sandbox -w sh -c 'head -c 30M /dev/zero >~/.cache/file; sleep "$1"' sh "$LONG"
    contains "$output" SBX_STORE_SIZE
    same "$(sbx-snap ls -q)" ""
    sandbox -w sh -c 'head -c 30M /dev/zero >~/.cache/file'
    sed -i 's/"began":[0-9]*/"began":1/' "$SBX_STORE_DIR"/caches/*/record.json
    touch -d '31 days ago' "$SBX_STORE_DIR"/caches/*/record.json
    (cd "$OUTSIDE" && sandbox -w true)
    same "$(sbx-snap ls -q)" ""
}

@test "without a store, the caches are writable all the same" {
    fill .cache/pip
    touch "$OUTSIDE/file"
    SBX_STORE_DIR=$OUTSIDE/file/store sandbox -w sh -ec 'touch ~/.cache/pip/new ~/.cache/new'
}

@test "CI and the clients' index variables are passed on, without credentials" {
    fill
    export CI=true PIP_INDEX_URL=https://user:hunter2@pypi.example.org/simple PIP_PASSWORD=hunter2
    export GOPROXY='https://hunter2@go.example.org|https://b.example.org/x?key=hunter2,direct'
    export UV_INDEX=https://uv.example.org/Xhunter2abcDEF123456/simple UV_INDEX_OWN_PASSWORD=hunter2
    export npm_config_registry=https://npm.example.org/ npm_config__authToken=hunter2
    export CARGO_REGISTRIES_OWN_INDEX=sparse+https://crates.example.org/ CARGO_REGISTRIES_OWN_TOKEN=hunter2
    run -0 sandbox printenv CI PIP_INDEX_URL GOPROXY UV_INDEX npm_config_registry CARGO_REGISTRIES_OWN_INDEX
    same "$output" "true
https://pypi.example.org/simple
https://go.example.org|https://b.example.org/x,direct
https://uv.example.org/REDACTED/simple
https://npm.example.org/
sparse+https://crates.example.org/"
    lacks "$(sandbox env)" hunter2
    contains "$(sandbox -e PIP_INDEX_URL env)" hunter2
}

@test "the clients' index settings arrive from their files, without credentials" {
    fill
    mkdir -p "$HOME"/{.config/{pip,uv,go},.cargo,.m2}
    printf '%s\r\n' $'\xef\xbb\xbf[global]' '# old: hunter2' 'proxy = http://u:hunter2@proxy' \
        'Index_URL = https://u:hunter2@pypi.example.org/simple' 'extra-index-url =' \
        '    https://hunter2@a.example.org/' '    https://b.example.org/' >"$HOME/.config/pip/pip.conf"
    printf '%s\n' 'registry=https://npm.example.org/ # hunter2' '@own:registry=https://own.example.org/' \
        '//own.example.org/:_authToken=hunter2' '_auth=hunter2' >"$HOME/.npmrc"
    printf '%s\n' 'extra-index-url = [' '  "https://u:hunter2@c.example.org/", # hunter2' ']' '[[index]]' \
        'url = "https://uv.example.org/"' 'password = "hunter2"' >"$HOME/.config/uv/uv.toml"
    printf '%s\n' '[registries.own]' 'token = "hunter2"' 'index = "sparse+https://crates.example.org/"' \
        '[env]' 'KEY = """' '[registry]' 'default = "hunter2"' '"""' >"$HOME/.cargo/config.toml"
    printf '%s\n' GOPROXY=https://u:hunter2@go.example.org 'GOAUTH=echo hunter2' >"$HOME/.config/go/env"
    echo '<?xml version="1.0"?><settings><!-- <url>hunter2</url> -->
        <servers><server><id>own</id><password>hunter2</password></server></servers>
        <mirrors><mirror><id>own</id><url>https://u:hunter2@maven.example.org/</url></mirror></mirrors>
        <profiles><profile><properties><name>hunter2</name></properties></profile></profiles>
        </settings>' >"$HOME/.m2/settings.xml"
    run -1 sandbox sh -c 'grep -r hunter2 ~'
    run -0 sandbox python3 -c '
import configparser, os, tomllib, xml.etree.ElementTree as tree
os.chdir(os.environ["HOME"])
pip = configparser.RawConfigParser()
pip.read(".config/pip/pip.conf")
print(*" ".join(pip["global"].values()).split())
for name in ".config/uv/uv.toml", ".cargo/config.toml":
    print(tomllib.load(open(name, "rb")))
print([each.text for each in tree.parse(".m2/settings.xml").find("mirrors/mirror")])
print(*open(".npmrc").read().split()[-2:], open(".config/go/env").read())'
    same "$output" "https://pypi.example.org/simple https://a.example.org/ https://b.example.org/
{'extra-index-url': ['https://c.example.org/'], 'index': [{'url': 'https://uv.example.org/'}]}
{'registries': {'own': {'index': 'sparse+https://crates.example.org/'}}}
['own', 'https://maven.example.org/']
registry=https://npm.example.org/ @own:registry=https://own.example.org/ GOPROXY=https://go.example.org"
    contains "$(sandbox --ro "$HOME/.npmrc" cat "$HOME/.npmrc")" hunter2
}
