# For trying the CI jobs of examples/ without their services.
# shellcheck shell=bash

# job_lines EXAMPLE JQ-FILTER
job_lines() {
    python3 -c 'import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))' \
        <"$SBX_SOURCE/examples/$1" | jq -er "$2"
}

# Its tests write a file, and fail if they can read the checkout's token.
toy_project() {
    mkdir .git
    echo token >.git/config
    printf 'test:\n\t! grep -s token .git/config\n\ttouch built\n' >Makefile
}

job_succeeded() {
    same "$(jq -c '[.verdict, .status, .changes[].path]' report.json)" '["exited",0,"built"]'
    [[ ! -e built ]]
}
