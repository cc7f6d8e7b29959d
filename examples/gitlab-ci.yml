# Test a project's code in a sandbox. Save this as .gitlab-ci.yml, and set the CI/CD variable
# SBX_REPOSITORY to the git URL of sbx. The runner must allow user namespaces and leave /proc
# unmasked. See sbx-recipes(7).
test:
  image: debian:12
  before_script:
    - apt-get -qq update
    - apt-get -qq install --no-install-recommends ca-certificates git
    - git clone --depth 1 "$SBX_REPOSITORY" /tmp/sbx
    - /tmp/sbx/setup
    - make -C /tmp/sbx install
    - useradd --create-home job
    - chown -R job:job .
  script:
    # The job's token may be in .git.
    - runuser -u job -- sbx-run --cow . --discard --hide .git -t 20m --report report.json make test
  artifacts:
    when: always
    paths: [report.json]
