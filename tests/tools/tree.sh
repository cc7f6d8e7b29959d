#!/bin/sh
# Usage: tree.sh [FOLDER]
# Prints all that an archive of changes can say about a folder, in a fixed order.

set -eu
cd "${1:-.}"
export LC_ALL=C
{
    find . -mindepth 1 -printf '%p %y %m %l\0'
    find . -type f -exec cksum -z -a md5 {} +
} | sort -z | tr '\n\0' '~\n'
