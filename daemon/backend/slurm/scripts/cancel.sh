#!/bin/sh
# cancel ID TOKEN: fails unless Slurm has cancelled the job, or has none. An ID of 0 is looked up.
ids=$1
if [ "$1" = 0 ]; then
    rows=$(timeout 120 squeue --noheader --all --me --name=poold --format='%A %k') || exit 1
    ids=$(printf '%s\n' "$rows" | while read -r id comment; do
        [ "$comment" != "$2" ] || echo "$id"
    done)
fi
for id in $ids; do
    said=$(timeout 120 scancel --name=poold "$id" 2>&1) || case $said in
    *'Invalid job id'* | *'already completing'*) ;;
    *) exit 1 ;;
    esac
done
