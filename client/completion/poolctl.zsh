#compdef poolctl
# client/cli/complete.h describes what `poolctl __complete` prints.

local line program=${${(Q)words[1]}/#\~\//$HOME/}
local -a lines described
lines=("${(@f)$($program __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")

case $lines[1] in
files)
    compset -P 1 '--*='
    _files
    ;;
program*)
    local -i offset=${lines[1]#program }
    shift $offset words
    (( CURRENT -= offset ))
    _normal
    ;;
words)
    for line in "${(@)lines[2,-1]}"; do
        described+=("${${${line%%$'\t'*}//:/\\:}}:${${line#*$'\t'}//\\/\\\\}")
    done
    _describe poolctl described
    ;;
*)
    return 1
    ;;
esac
