# Completion of memtoll for fish. It asks the program, so it fits every version.

function __memtoll_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    command -q $program; or return
    set -l lines ($program __complete $words[2..-1] "$word" 2>/dev/null)
    set -l kept "$lines[2]"
    set -l rest (string sub -s (math (string length -- "$kept") + 1) -- "$word")
    switch "$lines[1]"
        case words
            string join \n -- $kept$lines[3..-1]
        case files
            # A command that does not exist gets fish's own completion of paths.
            string join \n -- $kept(complete -C "__memtoll_no_command $rest")
        case folders
            string join \n -- $kept(__fish_complete_directories "$rest")
        case 'command *'
            set -l first (math (string replace 'command ' '' -- $lines[1]) + 1)
            complete -C (string join ' ' -- (string escape -- $words[$first..-1]) "$word")
    end
end

complete -c memtoll -e
complete -c memtoll -f -a '(__memtoll_complete)'
