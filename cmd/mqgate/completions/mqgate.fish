function __mqgate_words
    set -l typed (commandline -opc)
    set -l current (commandline -ct)
    set -e typed[1]
    mqgate complete -- $typed "$current" 2>/dev/null
end

complete -c mqgate -f -n 'count (__mqgate_words) >/dev/null' -a '(__mqgate_words)'
