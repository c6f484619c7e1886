#!/bin/sh
# wrapper FOLDER WORKER BEAT LEASE: the batch script. If the worker cannot run here, the report says why.
cd -- "$1" || exit 1
exec "$2" --node "$1" "$3" "$4" 2>>report
