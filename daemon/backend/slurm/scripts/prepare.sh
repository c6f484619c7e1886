#!/bin/sh
# prepare FOLDER: makes the folder that daemon/worker/spool.h describes, from descriptors 0 and 4 to 6.
set -e
umask 077
mkdir -p -- "${1%/*}/"
mkdir -- "$1"
cd -- "$1"
cat >stdin
cat <&4 >job
cat <&5 >wrapper
cat /dev/fd/6 >worker
chmod 700 worker
touch orders report out err next
