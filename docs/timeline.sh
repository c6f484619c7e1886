#!/bin/bash
# Runs jobs through a temporary daemon and draws them, for `make timeline`.
set -euo pipefail

PATH=$(realpath "$1"):$PATH
picture=$(realpath "$2")
folder=$(mktemp -d /tmp/poold-timeline.XXXXXX)
export POOLD_SOCKET=$folder/poold.sock
cd "$folder"

cat >poold.yaml <<'END'
pools:
  build: {core_size: 2, max_size: 6, queue_capacity: 12, keep_alive: 500ms, rejection: block}
  test: {max_size: 3}
END
poold --config poold.yaml --state-dir state --socket "$POOLD_SOCKET" 2>poold.log &
daemon=$!
trap 'kill "$daemon" && wait "$daemon"; rm -rf "$folder"' EXIT
until poolctl daemon status &>/dev/null; do
    kill -0 "$daemon"
    sleep 0.05
done

# Work comes faster than the core workers do it: the queue fills, and then the pool grows.
RANDOM=7
for ((unit = 1; unit <= 64; unit++)); do
    built=$(poolctl submit -p build -n "compile-$unit" -- sleep "0.$((25 + RANDOM % 60))")
    if ((unit % 3 == 0)); then
        # shellcheck disable=SC2016 # the job's shell expands them
        poolctl submit -p test -n "test-$unit" --after "$built" --retries 1 --retry-delay 300ms \
            -c 'sleep "$1"; test "$POOLD_ATTEMPT" -gt "$2"' "0.$((30 + RANDOM % 50))" \
            "$((unit % 15 == 0))" >/dev/null
    fi
    if ((unit < 8 || unit > 56)); then sleep 0.3; else sleep 0.07; fi
done
poolctl wait --all
poolctl timeline --svg "$picture"
poolctl timeline
