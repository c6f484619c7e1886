# fish completion for poolctl. client/cli/complete.h describes what `poolctl __complete` prints.

function __poolctl_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex -- '^~/' "$HOME/" $words[1])
    set -l lines (command $program __complete $words[2..-1] "$typed" 2>/dev/null)
    switch "$lines[1]"
        case files
            set -l lead (string match --regex -- '^--[^=]*=' "$typed")
            set -l path (string replace --regex -- '^--[^=]*=' '' "$typed")
            printf '%s\n' "$lead"(__fish_complete_path "$path")
        case 'program *'
            set -l first (math (string replace 'program ' '' $lines[1]) + 1)
            complete --do-complete (string join -- ' ' (string escape -- $words[$first..-1]) "$typed")
        case words
            printf '%s\n' $lines[2..-1]
    end
end

complete --command poolctl --no-files --keep-order --arguments '(__poolctl_complete)'
