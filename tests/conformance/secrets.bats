# Secrets in the folders that a sandbox sees are hidden, unless they are granted by name.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load stay

KEY=$'-----BEGIN OPENSSH PRIVATE KEY-----\nswordfish\n-----END OPENSSH PRIVATE KEY-----'

# put TEXT FILE...
put() {
    local file
    for file in "${@:2}"; do
        mkdir -p "$(dirname "$file")"
        printf '%s\n' "$1" >"$file"
    done
}

commit_all() {
    need git
    git init -q .
    git add -f .
    git -c user.name=Tester -c user.email=tester@example.org commit -q --allow-empty -m first
}

# leaks OPTION...: the files beneath the current folder in which a sandbox finds the secret.
leaks() {
    { sandbox "$@" sh -c 'grep -rl swordfish . | sort' || echo "status $?"; } | sed 's|^\./||' | xargs
}

@test "untracked env files, token files and private keys are hidden, however the folder is shown" {
    commit_all
    put TOKEN=swordfish .env .env.local .ENV.Prod prod.env .dev.vars .envrc apps/web/deep/.env \
        .npmrc apps/api/.npmrc .pypirc .netrc .cargo/credentials.toml .yarnrc.yml .ssh/deploy
    put "$KEY" id_ed25519 certs/server.key certs/both.pem deploy_key
    for grant in --no-toolchains '--ro .' -w '--discard --cow .'; do
        # shellcheck disable=SC2086
        same "$(leaks $grant)" ""
    done
    same "$(leaks --show-secrets | wc -w)" 18
    same "$(cat .env)" TOKEN=swordfish
}

@test "examples, certificates, settings without a token and a virtualenv are shown" {
    put TOKEN=swordfish .env.example .env.local.template sample.env .env/pyvenv.cfg
    put '-----BEGIN CERTIFICATE----- swordfish' ca.pem
    put $'npmAuthToken: ${TOKEN}\n# swordfish' .yarnrc.yml
    put 'use swordfish' .envrc
    same "$(leaks | wc -w)" 7
    reported true
    same "$(report .hidden)" "[]"
}

@test "the registry in .npmrc and pip.conf and the certificate beside a key are still shown" {
    printf '\xef\xbb\xbfregistry=https://r.example/\r\n\r\n//r.example/:_AuthToken = swordfish\r\n' >.npmrc
    put $'[global]\nindex-url = https://me:swordfish@p.example/simple' pip.conf
    certificate=$'-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----'
    put "$KEY"$'\n'"$certificate" both.pem
    same "$(leaks)" ""
    run -0 sandbox cat .npmrc pip.conf both.pem
    contains "$output" registry=https://r.example/
    contains "$output" $'index-url = https://p.example/simple\n'"$certificate"
}

@test "a secret stays hidden when the host replaces it" {
    commit_all
    put TOKEN=swordfish .env sub/.env
    git config http.extraheader swordfish
    for grant in --no-toolchains -w; do
        stay "$grant"
        sed -i s/TOKEN/KEY_TOKEN/ .env
        mv sub/.env sub/old
        cp sub/old sub/.env
        rm sub/old
        git config user.name "$grant"
        run -1 inside grep -rl swordfish .
        same "$output$(inside git log --format=%s)" first
        sbx-kill job
    done
    start sh -c "echo ready; sleep $SOON; cat .env"
    sed -i s/KEY_// .env
    finish 0
    same "$output" ready
}

@test "what git tracks is shown, but not a token that has been added to it" {
    put A=swordfish .env
    put registry=swordfish .npmrc
    put "$KEY" tests/fixture.key
    commit_all
    same "$(leaks)" ".env .npmrc tests/fixture.key"
    touch -d yesterday tests/fixture.key
    echo B=2 >>.env
    echo //registry.example/:_authToken=abc >>.npmrc
    same "$(leaks)" ".env .npmrc tests/fixture.key"
    same "$(sandbox cat .npmrc)" registry=swordfish
}

@test "a sandbox cannot uncover a secret for the next run by having git track it" {
    need git
    put TOKEN=swordfish honest/.env forged/.env
    sandbox -w sh -ec 'git init -q honest; git -C honest add .env
        git init -q forged; cd forged
        git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),.env"'
    same "$(leaks)" ""
    [[ -d honest/.git && -d forged/.git.sbx-held ]]
}

@test "a sandbox cannot uncover a secret by what it puts beside it" {
    put TOKEN=swordfish .kube/config deps/service/.env
    sandbox -w sh -ec 'touch .kube/HEAD mix.exs; mkdir .kube/objects .kube/refs'
    same "$(leaks)" ""
    [[ -e .kube/config && -e mix.exs.sbx-held ]]
}

@test "a new repository of a folder with secrets is usable, and shows none" {
    need git
    put $'registry=https://r.example/\n_auth=swordfish' .npmrc .env
    run -0 sandbox -w sh -ec 'git init -q; git add -A; git -c user.name=T -c user.email=t@x commit -qm a'
    same "$output$(git log --format=%s) $(leaks)" "a "
}

@test "tokens are known under many names, and source files are not taken for keys" {
    commit_all
    put 'gpr.key=swordfish' gradle.properties
    put 'BUNDLE_GEMS__EXAMPLE__COM: "me:swordfish"' .bundle/config
    put 'export GH_PAT=swordfish' .envrc
    echo 'api_token = "x"' | iconv -t UTF-16 >wide.tfvars
    prints_nothing cat wide.tfvars
    put '_password=$swordfish' .npmrc.bak '.env~'
    git config http.proxy me:swordfish@proxy.example:8080
    put 'swordfish = settings["client_secret"]' service_account.py id_token.js
    put $'[global]\ntrusted-host =\n    swordfish.example' pip.conf
    same "$(leaks)" "id_token.js pip.conf service_account.py"
    mkfifo .env
    sandbox test -f .env
}

@test "a secret cannot be moved to where the next run would show it" {
    put TOKEN=swordfish app/.env
    mkdir node_modules
    run -1 sandbox -w mv app/.env plain
    run -1 sandbox -w mv app node_modules/
    contains "$output" busy
    sandbox -w sh -ec 'touch a; ln a app/b; perl -e "rename q(a), q(app/c) or die"'
    same "$(cat app/.env)" TOKEN=swordfish
}

@test "a secret that is granted by name is shown, and no other" {
    put TOKEN=swordfish .env .npmrc
    same "$(leaks --ro .env)" .env
    sandbox -w --rw .env sh -c 'echo MORE=1 >>.env'
    same "$(tail -n 1 .env)" MORE=1
    same "$(sandbox --ro .npmrc:/settings cat /settings .npmrc)" TOKEN=swordfish
}

@test "a link with a secret's name hides what it leads to, unless that is an example" {
    put TOKEN=swordfish conf/production .env.example
    ln -s conf/production .env
    ln -s .env.example .env.test
    same "$(leaks)" .env.example
}

@test "a link from a file that is shown in part shows nothing of another" {
    put $'TOKEN=1\nPLAIN=swordfish' .env "$OUTSIDE/closed"
    ln -s .env .npmrc
    same "$(leaks)" ""
    is_root || return 0
    chown 4321 "$OUTSIDE/closed"
    chmod 600 "$OUTSIDE/closed"
    ln -s "$OUTSIDE/closed" pip.conf
    prints_nothing --ro "$OUTSIDE" cat pip.conf
}

@test "the report lists the hidden files, and --explain names the grant" {
    put TOKEN=swordfish .env sub/.env
    run -0 reported --explain cat .env
    same "$(report .hidden)" "[\"$PWD/.env\",\"$PWD/sub/.env\"]"
    contains "$output" "--ro $PWD/.env"
    run -0 sandbox --ro .:/src --no-cwd --explain cat /src/.env
    contains "$output" "--ro $PWD/.env:/src/.env"
}

@test "a failed run on a terminal gets one hint about hidden files" {
    need script
    put TOKEN=swordfish .env
    on_terminal() { bounded script -qec "${RUNNER[*]} $*" /dev/null </dev/null; }
    run -1 on_terminal false
    same "${#lines[@]}" 1
    contains "$output" "hint: '$PWD/.env' was hidden as a secret; --ro $PWD/.env shows it"
    run -0 on_terminal true
    same "$output" ""
    run -1 sandbox false
    same "$output" ""
}

@test "git works with its settings, but without their credentials" {
    commit_all
    git remote add origin https://x-access-token:swordfish@example.org/a/b.git
    git remote add bare https://swordfish@example.org/c.git
    git remote add ssh ssh://git@example.org/d.git
    git config http.https://example.org/.extraheader 'AUTHORIZATION: basic swordfish'
    git config url.https://swordfish@example.org/.insteadOf git@example.org:
    git config credential.helper '!f() { echo password=swordfish; }; f'
    git config alias.odd '!echo "a # b" \ c'
    git config include.path ../extra.cfg
    git config --file extra.cfg github.token swordfish
    git init -q .git/modules/sub --bare
    git -C .git/modules/sub config http.extraheader swordfish
    before=$(cat .git/config)
    for grant in --no-toolchains -w '-w --rw .git' '--discard --cow .'; do
        # shellcheck disable=SC2086
        same "$(leaks $grant)" ""
    done
    run -0 reported sh -ec 'git log --format=%s; git config remote.origin.url
        git config remote.ssh.url; git config alias.odd'
    same "$output" "first
https://example.org/a/b.git
ssh://git@example.org/d.git
$(git config alias.odd)"
    report_has ".hidden | index(\"$PWD/.git/config\") != null"
    same "$(leaks --ro .git/config)" .git/config
    same "$(cat .git/config)" "$before"
}

@test "a repository's settings are found as people save them" {
    commit_all
    printf '\xef\xbb\xbf[HTTP]\r\n\r\n  ExtraHeader = "a sword\\\r\nfish"\r\n[user] name = Me\r\n' >.git/config
    run -0 sandbox git config --list --local
    same "$output" user.name=Me
    printf '[core]\n# url = https://me:swordfish@example.org/\n' >.git/config
    same "$(leaks)" ""
}

@test "under a grant of the home folder or above, personal files are hidden" {
    cd "$HOME"
    put swordfish .ssh/config .gnupg/pubring.kbx .aws/config .config/gcloud/adc.json .kube/config \
        .docker/config.json .mozilla/firefox/p/cookies.sqlite .config/chromium/Default/Cookies \
        .bash_history .zsh_history .local/share/fish/fish_history .config/gh/hosts.yml .npmrc \
        .cache/huggingface/token code/app/.env elsewhere/kube.yaml notes.txt
    put $'[url "https://swordfish@example.org/"]\ninsteadOf = x:' .gitconfig
    export KUBECONFIG=$HOME/elsewhere/kube.yaml
    same "$(leaks --ro "$HOME")" notes.txt
    same "$(leaks -w)" notes.txt
    run -1 sandbox --ro "$HOME/..:/above" grep -r swordfish /above/home --exclude notes.txt
    same "$output" ""
    run -1 sandbox --ro "$HOME/.config" grep -rl swordfish "$HOME/.config"
}

@test "a personal folder, or a file in it, is shown when it is granted by name" {
    cd "$HOME"
    put "$KEY" .ssh/id_rsa .ssh/known_hosts
    same "$(leaks --ro "$HOME" --ro .ssh)" ".ssh/id_rsa .ssh/known_hosts"
    same "$(leaks --ro "$HOME" --ro .ssh/known_hosts)" .ssh/known_hosts
    cd .ssh
    same "$(leaks)" ""
}

@test "a secret is found in a tree that has been searched before" {
    mkdir -p big/{1..30}/{1..20}
    sleep 0.05
    same "$(leaks)" ""
    [[ $(ls "$SBX_CACHE_DIR/scans") ]]
    put TOKEN=swordfish big/7/9/.env
    touch -r big/7/8 big/7/9
    same "$(leaks)" ""
    sleep 0.05
    mv big/7 big/8/1/moved
    for scan in "$SBX_CACHE_DIR"/scans/*; do
        same "$(leaks)" ""
        truncate -s -20 "$scan"
        same "$(leaks)" ""
    done
    same "$(leaks --show-secrets)" big/8/1/moved/9/.env
}

@test "a closed folder with a secret stops the run, since the sandbox could open it" {
    ! is_root || skip "nothing is closed to root"
    put TOKEN=swordfish closed/sub/.env
    mkdir -m 0 empty
    chmod 100 closed
    refused "cannot protect the files in '$PWD/closed'"
    sandbox --hide closed true
}

@test "--hide takes patterns" {
    put swordfish a.db sub/deep/.b.db conf/x/prod.yml conf/prod.json conf/dev.yml 'odd[1]/c' odd1/c
    same "$(leaks --hide '*.db' --hide 'conf/**/prod.*' --hide 'odd[1]' --hide '*.none')" \
        conf/dev.yml
    same "$(leaks --hide './*.db' --hide 'conf/*' --hide 'od*/?')" sub/deep/.b.db
    run -0 sandbox --no-cwd --ro .:/src --hide '/src/*.db' cat /src/a.db
    same "$output" ""
    cd 'odd[1]'
    refused "cannot hide" --hide missing
}

@test "a file or folder that is named like a pattern of --hide does not turn the pattern off" {
    mkdir sub
    echo hunter2 | tee a.db sub/b.db >'c[1].txt'
    sandbox -w --hide '*.db' sh -c 'mkdir "**"; touch "*.db" "**/*.db" "sub/*.db"'
    prints_nothing --hide '*.db' cat a.db sub/b.db
    prints_nothing --hide 'sub/*.db' --hide 'c[1].txt' cat sub/b.db 'c[1].txt'
    same "$(sandbox cat sub/b.db)" hunter2
}
