#!/bin/sh
# The batch script of every job. Its argument is the attempt's folder in the spool, which holds:
#
#   job      assignments and functions, in which every text is quoted
#   claim    a link that can be made only once: by us, or by the daemon so that nothing starts
#   orders   control lines from the daemon: `stop STATE`, `signal N`
#   report   lines to the daemon: started, note, ended, done
#   stdin, out, err
#
# A job keeps its copy of this script through an upgrade, so these names and lines must not change.
#
# shellcheck disable=SC2154,SC2317 # `job` sets variables; environments are called by name
folder=$1
export LC_ALL=C PATH="/usr/bin:/bin:$PATH"
outside='' stop='' lines_read=0
trap 'outside=outside' TERM

mine=$SLURM_JOB_ID.$$.$(date +%s%N)
ln -sT "$mine" "$folder/claim"
[ "$(readlink "$folder/claim")" = "$mine" ] || exit 1
# shellcheck disable=SC1091
. "$folder/job" || exit 1
umask 077

report() {
    printf '%s\n' "$*" >>"$folder/report"
}

read_clock() {
    read -r clock _ </proc/uptime
    clock=$((${clock%.*} * 1000 + (1${clock#*.} - 100) * 10))
}

# become ENVIRONMENT DIRECTORY UMASK WORD...
# Values reach env by reference, since all can read a command line. nice is there so that a program
# with = in its name is not taken for a variable.
become() {
    "$1"
    directory=$2
    umask "$3"
    shift 3
    for name in $(env | cut -d= -f1); do
        case $name in
        *[!A-Z0-9_]*) ;;
        SLURM_* | SLURMD_* | *_VISIBLE_DEVICES | GPU_DEVICE_ORDINAL)
            variables="$variables $name=\${$name}"
            ;;
        esac
    done
    exec setsid env --default-signal -i -C "$directory" -S "-- $variables" \
        "$(command -v nice)" -n 0 -- "$@"
}

send() {
    kill "-$1" "-$child" || kill "-$1" "$child"
}

# If the file is gone, the daemon has given the attempt up.
read_control() {
    [ -e "$folder/orders" ] || stop=cancelled
    count=0
    while read -r verb value; do
        count=$((count + 1))
        [ "$count" -gt "$lines_read" ] || continue
        lines_read=$count
        case $verb in
        stop) stop=${stop:-$value} ;;
        signal) send "$value" ;;
        esac
    done <"$folder/orders"
}

# linger PID MILLISECONDS: returns when it has ended, or the time is up.
linger() {
    timeout "$2e-3" tail -s 0.02 --pid="$1" -f /dev/null
}

# `wait` gives 128+N for an exit code and a signal alike, but `jobs` names only an exit code. Some
# shells forget a job at `wait`, and others show none in a subshell.
collect() {
    seen=$(jobs)
    wait "$child"
    code=$? signal=0
    [ "$code" -gt 128 ] || return 0
    jobs >"$folder/jobs"
    case $seen$(cat "$folder/jobs") in
    *"Done($code)"* | *"Exit $code"*) ;;
    *) signal=$((code - 128)) code=-1 ;;
    esac
}

# supervise TIMEOUT GRACE HEED: follows $child to its end. Sets code, signal, and cut if we ended it.
supervise() {
    read_clock
    began=$clock limit=$1 cut=''
    while kill -0 "$child"; do
        [ -z "$3" ] || read_control
        read_clock
        left=$((limit - (clock - began)))
        if [ -z "$cut" ] && { [ "$left" -le 0 ] || { [ -n "$3" ] && [ -n "$stop$outside" ]; }; }; then
            cut=${stop:-${outside:-timed-out}} began=$clock limit=$2
            send TERM
            send CONT
        elif [ "$left" -le 0 ]; then
            send KILL
            linger "$child" 500
        else
            linger "$child" $((left < 500 ? left : 500))
        fi
    done
    collect
}

# Descendants get a moment to finish, and after a stop the rest of the grace.
end_group() {
    read_clock
    [ -n "$cut" ] || began=$clock limit=1000
    while kill -0 "-$child" && [ $((clock - began)) -lt "$limit" ]; do
        sleep 0.05
        read_clock
    done
    names=
    [ -n "$cut" ] || ! kill -0 "-$child" || names=$(pgrep -l -d ', ' -g "$child" | head -c 200)
    kill -KILL "-$child" || return 0
    [ -n "$cut" ] || report "note it left processes running, which were ended${names:+: $names}"
}

# hook NAME LINE HEED
hook() {
    [ -n "$2" ] || return 0
    place=/
    env -C "$cwd" true && place=$cwd
    become "$1_environment" "$place" 022 /bin/sh -c "$2" </dev/null >>"$folder/$1" 2>&1 &
    child=$!
    supervise "$hook_timeout" 2000 "$3"
    kill -KILL "-$child"
    case $cut:$code in
    :0) return 0 ;;
    timed-out:*) how='timed out' ;;
    :-1) how="was killed by signal $signal" ;;
    :*) how="failed with exit code $code" ;;
    *) return 1 ;;
    esac
    last=$(tail -n 1 "$folder/$1" | tr -d '\000' | head -c 200)
    report "note the $1 hook $how${last:+: $last}"
    return 1
}

before_environment() {
    hook_environment
}

after_environment() {
    hook_environment
    variables="$variables POOLD_STATE=$state POOLD_EXIT_CODE=$status"
}

# A full spool must not end the job with SIGPIPE.
copy() {
    trap '' TERM
    cat >>"$folder/$1" && return
    report "note some of its std$1 could not be written to the spool"
    cat >/dev/null
}

# Output goes through pipes, since a job that opens /dev/stderr would empty a file.
run_job() {
    pipes=$(mktemp -d || mktemp -d -p "$folder") && mkfifo "$pipes/out" "$pipes/err" || return 1
    copy out <"$pipes/out" &
    copiers=$!
    copy err <"$pipes/err" &
    copiers="$copiers $!"
    exec 3>"$pipes/out" 4>"$pipes/err"
    rm -r "$pipes"
    [ "$merge_output" = 0 ] || exec 4>&3
    input=/dev/null
    [ ! -s "$folder/stdin" ] || input=$folder/stdin
    (
        exec <"$input" >&3 2>&4 3>&- 4>&-
        become job_environment "$cwd" "$mask" "$@"
    ) &
    child=$!
    exec 3>&- 4>&-
    supervise "$timeout" "$kill_grace" heed
    end_group
    for copier in $copiers; do
        linger "$copier" 5000 || report "note its output was still open at its end"
    done
}

report "started $(date +%s%3N) $SLURM_JOB_ID $SLURMD_NODENAME"
if ! hook before "$before" heed; then
    ending=${stop:-${outside:-not-run}} code=-1 signal=0
elif ! problem=$(env -C "$cwd" true 2>&1); then
    report "note cannot enter the directory $(printf %.300s "$cwd" | tr '\n' ' '): ${problem##*: }"
    ending=not-run code=-1 signal=0
elif run_job "$@"; then
    ending=${cut:-${outside:-natural}}
else
    report "note cannot make pipes for its output on the node"
    ending=not-run code=-1 signal=0
fi
report "ended $(date +%s%3N) $code $signal $ending"

status=$((signal ? 128 + signal : code))
case $ending:$status in
natural:0) state=succeeded ;;
natural:* | not-run:* | outside:*) state=failed ;;
*) state=$ending ;;
esac
[ "$status" -ge 0 ] || status=''
hook after "$after" ''
report "done"
exit "${status:-1}"
