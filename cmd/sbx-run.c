/* sbx-run: run a command in a sandbox. */
