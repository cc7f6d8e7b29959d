# Test a pull request's code in a sandbox. Save this as .github/workflows/test.yml, and set the
# repository's variable SBX_REPOSITORY to the git URL of sbx. See sbx-recipes(7).
name: test
on: [pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - name: Install sbx
        env:
          SBX_REPOSITORY: ${{ vars.SBX_REPOSITORY }}
        run: |
          git clone --depth 1 "$SBX_REPOSITORY" "$RUNNER_TEMP/sbx"
          "$RUNNER_TEMP/sbx/setup"
          sudo make -C "$RUNNER_TEMP/sbx" install
          # Ubuntu allows user namespaces only to programs that have a profile.
          sudo cp /usr/local/share/sbx/sbx.apparmor /etc/apparmor.d/sbx
          sudo apparmor_parser -r /etc/apparmor.d/sbx
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Test
        run: sbx-run --cow . --discard --hide .git -t 20m --report report.json make test
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report.json
