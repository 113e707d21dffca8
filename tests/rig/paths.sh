# shellcheck shell=bash disable=SC2034
# Where the rig keeps things. Sourced by `jail` and `install-agents`.
rig=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
root=$(dirname "$(dirname "$rig")")
cache=${AGENT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tmuxguard-tests}
[[ $cache == /* ]] || cache=$PWD/$cache
