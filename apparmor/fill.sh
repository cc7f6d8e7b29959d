#!/bin/sh
# Usage: fill.sh NAME FOLDER PROGRAM PROGRAM... <TEMPLATE
# Print the profile NAME, attached to those programs in FOLDER, an absolute path.

set -eu

# AppArmor reads a path as a pattern, so all but the plainest bytes are spelled in octal.
literal() {
    printf %s "$1" | od -An -v -tu1 | LC_ALL=C awk '{
        for (i = 1; i <= NF; i++) {
            byte = sprintf("%c", $i + 0)
            printf "%s", byte ~ /^[-A-Za-z0-9_.\/]$/ ? byte : sprintf("\\%03o", $i)
        }
    }'
}

name=$1
folder=$(literal "${2%/}")
shift 2
programs=
for program; do
    programs=${programs:+$programs,}$(literal "$program")
done

pattern=$(printf '%s/{%s}\n' "$folder" "$programs" | sed 's/\\/&&/g')
sed -e "s|@NAME@|$name|g" -e "s|@PROGRAMS@|$pattern|"
