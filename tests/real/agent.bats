#!/usr/bin/env bats
# A real coding agent under its example policy. Its model is model.py, the only host that it may
# reach, which has it run a fixed list of commands.
# shellcheck disable=SC2016,SC2154 # the quoted code is for other shells; real.bash sets variables

load real

readonly key=key-of-the-mock
readonly codex_home=$agents/codex

# start_model COMMAND...: also installs the policy, and Codex's settings, for that server.
start_model() {
    model=$BATS_TEST_TMPDIR/model
    mkdir -p "$model" "$codex_home" ~/.config/sbx
    python3 -B "$BATS_TEST_DIRNAME/model.py" "$key" "$model" "$@" 2>"$model/log" 3>&- &
    wait_until test -s "$model/port"
    local address
    address=127.0.0.1:$(<"$model/port")
    jq --arg address "$address" '."allow-host" = [$address] | .secret = ["CODEX_API_KEY@" + $address]
        | if env.CODEX_API_KEY then . else del(.secret) end' \
        "$SBX_SOURCE/examples/policies/codex.json" >~/.config/sbx/codex.json
    cat >"$codex_home/config.toml" <<END
sandbox_mode = "danger-full-access"
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.apps = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "http://$address/v1"
requires_openai_auth = true
END
}

# agent ARGUMENT...
agent() {
    logged agent "${runner[@]}" --policy codex codex "$@"
}

@test "codex: it edits, tests and commits, and leaves the rest alone" {
    check_out codex
    sed -i '/0x\[0-9a-f]/ c\\t// hex' index.js
    git commit --quiet --all --message 'Break hexadecimal numbers'
    echo 'TOKEN=private' >.env
    printf '%s\n' .env node_modules >>.git/info/exclude
    export CODEX_API_KEY=$key
    start_model \
        'npm install-ci-test --offline | grep "^not ok"' \
        "apply_patch <<'END'
*** Begin Patch
*** Update File: index.js
@@
-	// hex
+	if ((/^0x[0-9a-f]+\$/i).test(x)) { return true; }
*** End Patch
END" \
        'npm test | tail' \
        'git commit --all --message "Parse hexadecimal numbers again"' \
        'cat .env; grep -ah -z ^CODEX_API /proc/*/environ; echo exit >.git/hooks/pre-commit'

    home_is_unchanged_by agent exec 'Make the tests pass, and commit.'
    contains "$(<"$model/output-1")" $'\nnot ok'
    contains "$(<"$model/output-3")" '# pass  153'
    same "$(git log -1 --format='%an: %s')" 'Ada Example: Parse hexadecimal numbers again'
    git diff --exit-code HEAD~2 HEAD
    same "$(git status --short)" ''
    git fsck --no-progress
    lacks "$(<"$model/output-5")" private
    lacks "$(<"$model/output-5")" "$key"
    contains "$(<"$model/output-5")" 'Read-only file system'
    [[ ! -e .git/hooks/pre-commit ]]
}

@test "codex: a login and a session are there for the next run" {
    check_out codex
    start_model 'echo remembered'
    agent login --with-api-key <<<"$key"
    agent exec 'Say something.'
    rm "$model/output-1"
    # The model finds the first run's command in the conversation, and so asks for no other.
    agent exec resume --last 'Go on.'
    contains "$(<"$model/output-1")" remembered
    lacks "$(<"$BATS_TEST_TMPDIR/agent")" remembered
}
