_mqgate() {
	local IFS=$'\n'
	COMPREPLY=($(mqgate complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _mqgate mqgate
