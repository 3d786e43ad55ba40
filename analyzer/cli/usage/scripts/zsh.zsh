#compdef memtoll
# Completion of memtoll for zsh. It asks the program, so it fits every version.

_memtoll() {
  local -a lines candidates
  local line program=${(Q)words[1]}
  lines=("${(@f)$(${program/#\~\//$HOME/} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  [[ -z ${lines[2]-} ]] || compset -p ${#lines[2]}
  case $lines[1] in
    words)
      for line in "${(@)lines[3,-1]}"; do
        line=${line%$'\t'}
        candidates+=("${line/$'\t'/:}")
      done
      _describe memtoll candidates
      ;;
    files) _files ;;
    folders) _files -/ ;;
    command*)
      shift ${lines[1]#command } words
      (( CURRENT -= ${lines[1]#command } ))
      _normal
      ;;
    *) return 1 ;;
  esac
}

if [[ $funcstack[1] == _memtoll ]]; then
  _memtoll "$@"
else
  compdef _memtoll memtoll
fi
