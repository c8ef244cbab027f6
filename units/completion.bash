# shellcheck shell=bash
# Completes spiked and spikectl from their own --help, so that it knows every verb and option.

_spiked_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# The values that an option's help lists, as in --stacks=dwarf|fp|none.
_spiked_choices() {
    sed -n "s/.* $2=\([^ ]*\).*/\1/p" <<<"$1" | tr '|' '\n' | grep -v '^[A-Z]'
}

_spiked_operands() {
    local program=$1 usage=$2 places=() i
    for ((i = 1; i < COMP_CWORD - 1; i++)); do
        case ${COMP_WORDS[i]} in
        --store | --socket) places+=("${COMP_WORDS[i]}" "${COMP_WORDS[i + 1]}") ;;
        esac
    done
    case $usage in
    *' NAME'*)
        "$program" status --json "${places[@]}" | tr -d ' \n' |
            grep -o '"name":"[^"]*","state"' | cut -d'"' -f4
        ;;
    *[\ \[\(]ID*)
        echo last
        "$program" list --json "${places[@]}" | grep -oE '[0-9]{8}-[0-9]{6}-[0-9a-f]{8}'
        ;;
    esac
}

_spiked() {
    local program=$1 word=$2 before=$3 verb=() verbs help i
    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=

    if [[ $program == *spikectl ]]; then
        verbs=$("$program" --help | sed -n '/^  spikectl/d; s/^  \([a-z][a-z]*\) .*/\1/p')
        for ((i = 1; i < COMP_CWORD; i++)); do
            [[ ${COMP_WORDS[i]} == -- ]] && return
            ((${#verb[@]} == 0)) && grep -qxF -- "${COMP_WORDS[i]}" <<<"$verbs" &&
                verb=("${COMP_WORDS[i]}")
        done
        if ((${#verb[@]} == 0)); then
            _spiked_offer "$verbs --help --version --host" "$word"
            return
        fi
    fi

    help=$("$program" "${verb[@]}" --help)
    if [[ $before == --trigger ]]; then
        _spiked_offer 'frame task function: usdt: loop blocked starved busy' "$word"
    elif [[ $before =~ ^--[a-z-]+$ && $help == *" $before="* ]]; then
        _spiked_offer "$(_spiked_choices "$help" "$before")" "$word"
    elif [[ $word == -* ]]; then
        _spiked_offer "$(sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p' <<<"$help")" "$word"
    else
        _spiked_offer "$(_spiked_operands "$program" "$(sed -n 2p <<<"$help")" 2>/dev/null)" "$word"
    fi
}

complete -o default -F _spiked spiked spikectl
