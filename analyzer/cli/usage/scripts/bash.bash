#!/bin/bash
# Completion of memtoll for bash. It asks the program, so it fits every version.

_memtoll() {
  local words=() starts=() lines=() at part line glued=0 rest=${COMP_LINE:0:COMP_POINT}
  # Bash splits words at "=" and ":". This joins them again, and drops what follows the cursor.
  for ((at = 0; at <= COMP_CWORD; ++at)); do
    [[ $at == 0 || $rest == [[:space:]]* ]] && glued=0 || glued=1
    rest=${rest#"${rest%%[![:space:]]*}"}
    part=${COMP_WORDS[at]-}
    ((at < COMP_CWORD)) || part=$rest
    rest=${rest#"$part"}
    if ((glued)); then
      words[${#words[@]} - 1]+=$part
    else
      words+=("$part") starts+=("$at")
    fi
  done
  local word=${words[${#words[@]} - 1]}
  words[${#words[@]} - 1]=${word#[\"\']}
  mapfile -t lines < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)

  COMPREPLY=()
  case ${lines[0]-} in
    words)
      word=${word#[\"\']}
      for line in "${lines[@]:2}"; do
        line=${lines[1]}${line%%$'\t'*}
        COMPREPLY+=("${line#"${word%"$2"}"}")
      done
      ;;
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    command*)
      at=${starts[${lines[0]#command }]}
      if declare -F _command_offset >/dev/null; then
        _command_offset "$at"
      elif ((at == COMP_CWORD)) && [[ $2 != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
      else
        compopt -o default
      fi
      ;;
  esac
}

complete -F _memtoll memtoll
