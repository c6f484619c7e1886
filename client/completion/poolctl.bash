# bash completion for poolctl. client/cli/complete.h describes what `poolctl __complete` prints.
# shellcheck shell=bash disable=SC2034

_poolctl() {
    local cur prev words cword lines
    _init_completion -n =: || return
    local program=${words[0]/#\~\//$HOME/}
    mapfile -t lines < <("$program" __complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    case ${lines[0]-} in
    files)
        [[ $cur != --*=* ]] || cur=${cur#*=}
        _filedir
        ;;
    program*)
        # bash has split words such as K=V, so count again in its own list.
        local offset=0 wanted rest
        printf -v rest %s "${words[@]:0:${lines[0]#program }}"
        for ((wanted = ${#rest}; wanted > 0; offset++)); do
            ((wanted -= ${#COMP_WORDS[offset]}))
        done
        _command_offset "$offset"
        ;;
    words)
        local line replaced=${2-}
        for line in "${lines[@]:1}"; do
            line=${line%%$'\t'*}
            COMPREPLY+=("${line:${#cur}-${#replaced}}")
        done
        ;;
    esac
}

complete -F _poolctl poolctl
