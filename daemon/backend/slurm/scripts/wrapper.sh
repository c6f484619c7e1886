#!/bin/sh
# wrapper FOLDER WORKER BEAT LEASE: the batch script. If the worker cannot run here, the report says why.
cd -- "$1" || exit 1
exec "${2:-./worker}" --node "$1" "${3:-1000}" "${4:-0}" 2>>report
