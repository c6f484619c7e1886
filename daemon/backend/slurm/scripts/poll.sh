#!/bin/sh
# poll FOLDER FENCE CONTROL FILE OFFSET LENGTH
# With FENCE, takes the claim unless the wrapper has it. Passes the CONTROL lines to the wrapper.
# Prints the claim and the sizes of the output, the report, a NUL, and the chunk of FILE. The sizes
# are taken after the report, so that they are final if it says so.
set -e
if ! cd -- "$1" 2>/dev/null; then
    [ -e "$1" ] || exit 66
    cd -- "$1"
fi
[ -z "$2" ] || ln -sT fence claim 2>/dev/null || [ -L claim ]
[ -z "$3" ] || printf %s "$3" >>orders
report=$(head -c 4096 report && echo .)
claim=none
[ ! -L claim ] || claim=$(readlink claim)
# Opening them makes a network file system look again.
sizes=$(stat -L -c %s /dev/fd/4 /dev/fd/5 4<out 5<err)
printf '%s\n%s\n%s\0' "$claim" "$sizes" "${report%.}"
[ "$6" = 0 ] || dd if="$4" bs=64K iflag=skip_bytes,count_bytes skip="$5" count="$6" status=none
