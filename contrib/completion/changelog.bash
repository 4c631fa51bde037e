# shellcheck shell=bash
# Completion for changelog and its companions. It reads their --help.

_changelog() {
    local program=${COMP_WORDS[0]} word=$2 previous=$3 command=() words
    [[ $word != = ]] || word=
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $program == *-kafka || $program == *-kinesis ]] || ((COMP_CWORD == 1)) || command=("${COMP_WORDS[1]}")

    case ${program##*/}:${command[*]}:$previous:$word in
    changelog:cat:--format:* | changelog:cat:-F:*) words='table jsonl csv sql' ;;
    changelog:status:--format:* | changelog:status:-f:* | changelog-lake:status:--format:*)
        words='text json prometheus'
        ;;
    changelog:capture:--repair:*) words='auto off' ;;
    changelog-kafka::--format:* | changelog-kafka::-F:*) words='debezium jsonl' ;;
    changelog-lake:as-of:--format:*) words='table jsonl csv parquet' ;;
    changelog-lake:audit:--format:*) words='table jsonl csv' ;;
    *:--decimals:*) words='precise string' ;;
    *:--color:*) words='auto always never' ;;
    *:-*) words=$("$program" "${command[@]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+' | sort -u) ;;
    changelog::* | changelog-lake::* | changelog-views::*)
        words=$("$program" --help | sed -n '/^[Cc]ommands:/,/^$/s/^ *\([a-z][a-z-]*\)  .*/\1/p')
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
}

complete -o default -F _changelog changelog changelog-kafka changelog-kinesis changelog-lake changelog-views
