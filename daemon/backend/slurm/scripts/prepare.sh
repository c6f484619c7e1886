#!/bin/sh
# prepare FOLDER: makes an attempt's folder from descriptors 0, 4 and 5. wrapper.sh lists its files.
set -e
umask 077
mkdir -p -- "${1%/*}/"
mkdir -- "$1"
cd -- "$1"
cat >stdin
cat <&4 >job
cat <&5 >wrapper
touch orders report out err
