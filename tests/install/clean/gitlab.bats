#!/usr/bin/env bats
# The whole of examples/gitlab-ci.yml, in a root that stands in for its image.

load root
load ../job

@test "the job installs sbx and tests a project" {
    new_root
    git clone -q --bare "file://$SBX_SOURCE" "$ROOT/srv/sbx.git"
    mkdir -p "$ROOT/builds/project"
    cd "$ROOT/builds/project"
    toy_project
    as_root "cd /builds/project; export SBX_REPOSITORY=file:///srv/sbx.git CFLAGS=-O0
        $(job_lines gitlab-ci.yml '.test.before_script[], .test.script[]')"
    job_succeeded
}
