#compdef mqgate

_mqgate() {
	local -a candidates
	candidates=(${(f)"$(mqgate complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	compadd -a candidates || _files
}

if [[ $funcstack[1] == _mqgate ]]; then
	_mqgate "$@"
else
	compdef _mqgate mqgate
fi
