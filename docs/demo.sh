#!/bin/bash
# A tour of poold, run by `make demo`. All of it happens in a temporary folder.
set -euo pipefail

PATH=$(realpath "${1:-build}"):$PATH
folder=$(mktemp -d /tmp/poold-demo.XXXXXX)
export POOLD_SOCKET=$folder/poold.sock
cd "$folder"

clean_up() {
    exec 9>&-
    if [[ -v daemon ]] && kill "$daemon" 2>/dev/null; then
        wait "$daemon" || true
    fi
    rm -rf "$folder"
}
trap clean_up EXIT

bold='' plain=''
if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
    bold=$'\e[1m' plain=$'\e[0m'
fi

say() {
    printf '\n%s# %s%s\n' "$bold" "$*" "$plain"
}

# Prints a command line, and runs it.
show() {
    printf '$ %s\n' "$1"
    eval "$1" 2>&1
}

# The same, for one that must end with this exit code.
show_failing() {
    local code=0
    show "$2" || code=$?
    echo "(exit code $code)"
    [[ $code == "$1" ]]
}

compress() {
    echo "poolctl submit -p zip -n $1 -- gzip --best --keep $1"
}

programs=(bash perl tar dpkg find grep sed diff)
for program in "${programs[@]}"; do
    cp "$(type -P "$program" || type -P bash)" "$program"
done

say "The work: compress copies of ${#programs[@]} programs of this machine, in this pool."
cat >poold.yaml <<'EOF'
pools:
  zip:
    core_size: 2        # two workers as a rule,
    max_size: 4         # four once the queue is full,
    queue_capacity: 2
    rejection: abort    # and past that, refuse
    hooks:
      before: flock --shared gate true    # holds the jobs while we look
EOF
cat poold.yaml
sed -i "s|shared gate|shared $folder/gate|" poold.yaml

poold --config poold.yaml --state-dir state --socket "$POOLD_SOCKET" 2>poold.log &
daemon=$!
until poolctl daemon status &>/dev/null; do
    kill -0 "$daemon" 2>/dev/null || { cat poold.log >&2 && exit 1; }
    sleep 0.02
done
exec 9>gate
flock 9

say "Two jobs get a worker each, and the next two wait in the queue."
for program in "${programs[@]:0:4}"; do
    show "$(compress "$program")"
done
show "poolctl pools"

say "The queue is full, so the pool grows to four workers."
for program in "${programs[@]:4:2}"; do
    show "$(compress "$program")"
done
show "poolctl pools"

say "Now it is saturated, and rejects the next job."
show_failing 75 "$(compress "${programs[6]}")"

say "Change the policy live, so that a submitter waits for room, and let the jobs go."
show "poolctl pool set zip --rejection block"
flock --unlock 9
for program in "${programs[@]:6}"; do
    show "$(compress "$program")"
done
show "poolctl wait --pool zip"
show "poolctl ls"

say "'run' streams a job's output and exits as the job did."
show "poolctl run -c 'gzip --test *.gz && gzip --list *.gz'"

say "A job that overruns is ended, with all that it started."
show_failing 124 "poolctl run --timeout 200ms -- sleep 60"

say "That is all. The daemon stops, and $folder is removed."
show "poolctl daemon stop"
wait "$daemon"
unset daemon
