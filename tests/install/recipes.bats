#!/usr/bin/env bats
# The recipes of sbx-recipes(7), from examples/.
# shellcheck disable=SC2016 # the quoted code is for other shells

load ../helpers
load job

setup() {
    common_setup
    need jq python3
    EXAMPLES=$SBX_SOURCE/examples
}

teardown() {
    common_teardown
}

# try_job SCRIPT: it passes for a sound project, and fails for a broken one.
try_job() {
    need make
    toy_project
    bash -ec "$1"
    job_succeeded
    printf '\tfalse\n' >>Makefile
    run -2 bash -ec "$1"
}

@test "GitHub Actions: the step that tests" {
    try_job "$(job_lines github-actions.yml '.jobs.test.steps[] | select(.name == "Test").run')"
}

@test "GitLab CI: the script" {
    try_job "runuser() { shift 3; \"\$@\"; }; $(job_lines gitlab-ci.yml '.test.script[]')"
}

@test "batch: each input gets its own output and report, whatever its name" {
    need parallel
    mkdir in
    echo one >in/plain
    echo two >'in/$(touch x) {}; "y'
    "$EXAMPLES/batch" in out sh -c 'tr a-z A-Z; echo "{}" >&2'
    same "$(cat out/plain/stdout 'out/$(touch x) {}; "y/stdout')" $'ONE\nTWO'
    same "$(<out/plain/stderr)" '{}'
    same "$(jq -r .verdict out/*/report.json)" $'exited\nexited'
    same "$(echo *)" 'in out'
}

@test "batch: a job that fails stops no other, and is counted" {
    need parallel
    mkdir in
    echo bad >in/a
    echo good >in/b
    run -1 "$EXAMPLES/batch" in out grep good
    same "$(jq .status out/{a,b}/report.json)" $'1\n0'
}

@test "grade: the report decides, and a submission can neither forge it nor read the answer" {
    local memory=200M
    echo '2 3' >input
    echo 5 >expected
    echo 'print(sum(map(int, input().split())))' >right.py
    echo 'print(6)' >wrong.py
    echo 'import sys; print(5); sys.exit(124)' >forger.py
    echo "print(open('$PWD/expected').read(), end='')" >peeker.py
    printf 'import time\nwhile time.process_time() < 20: pass\n' >slow.py
    echo 'print("x" * 3000000)' >loud.py
    echo 'print(len(b"x" * 400_000_000))' >greedy.py
    sbx-run -m "$memory" true 2>/dev/null || { memory=0 && rm greedy.py; }
    run -0 env MEMORY="$memory" "$EXAMPLES/grade" input expected ./*.py
    same "$(cut -f1,2 <<<"$output" | sed '/greedy/d; s|^./||; s/.py\t/:/' | xargs)" \
        'forger:crashed loud:output peeker:crashed right:right slow:cpu-time wrong:wrong'
    [[ $memory == 0 ]] || contains "$output" $'greedy.py\tmemory'
}

@test "grade: a failure of sbx is nobody's mark" {
    touch input expected empty.py
    run -125 --separate-stderr env MEMORY=0 "$EXAMPLES/grade" input expected empty.py absent.py
    same "$(cut -f1,2 <<<"$output")" $'empty.py\tright'
}

@test "mcp.json: an agent changes only a copy, sees no secret and stays under the ceiling" {
    [[ -d $SBX_BUILD/python ]] || missing "the MCP SDK is not installed: run ./setup --all"
    echo original >notes
    echo secret >.env
    run -0 env PYTHONPATH="$SBX_BUILD/python" python3 -B "$BATS_TEST_DIRNAME/agent.py" \
        "$EXAMPLES/mcp.json"
    same "${lines[0]}" changed
    lacks "$output" secret
    contains "${lines[1]}" 'at most 30m'
    same "$(<notes)" original
}

# The agents themselves are for `make check-real`; a shell stands in for them here.
@test "policies: an agent commits from a subfolder, has a placeholder for its key, and keeps only its own state" {
    need git
    export HOME=$BATS_TEST_TMPDIR/home OTHER_KEY=other
    unset XDG_CONFIG_HOME
    mkdir -p ~/.config/sbx ~/.{codex,claude,gemini} sub
    cp "$EXAMPLES"/policies/*.json ~/.config/sbx
    git config --global user.name Ada
    git config --global user.email ada@example.org
    git init --quiet
    echo secret | tee .env ~/.{codex,claude,gemini}/login
    cd sub

    local agent name variable folder
    local agents=('claude ANTHROPIC_API_KEY $CLAUDE_CONFIG_DIR' 'codex CODEX_API_KEY ~/.codex'
        'gemini GEMINI_API_KEY ~/.gemini')
    same "$(cd ~/.config/sbx && echo *)" "$(printf '%s.json\n' "${agents[@]%% *}" | xargs)"
    for agent in "${agents[@]}"; do
        read -r name variable folder <<<"$agent"
        local count="mkdir -p $folder; echo run >>$folder/runs; wc -l <$folder/runs"
        local -x "$variable=real-key"
        run -0 sbx-run --policy "$name" sh -ec "
            echo $name >../edited; git add ../edited; git commit --quiet --message $name
            echo \$$variable \$OTHER_KEY \$(cat ../.env ~/.*/login 2>/dev/null); $count"
        [[ ${lines[*]} =~ ^[A-Za-z0-9]{8}\ 1$ ]]
        same "$(git log -1 --format='%an %s')" "Ada $name"
        mkdir -p ~/.local/share/agents/"$name"
        same "$(sbx-run --policy "$name" sh -ec "$count")" 1
        same "$(sbx-run --policy "$name" sh -ec "$count")" 2
    done
}
