#!/bin/sh
# Imports the sample export into a new home, with the embedded model, and shows what came of it.
set -eu
cd "$(dirname "$0")/.."
unset FACTFOLD_DATABASE_URL FACTFOLD_REDIS_URL FACTFOLD_LLM_BASE_URL FACTFOLD_LLM_MODEL FACTFOLD_LLM_API_KEY
unset FACTFOLD_EMBEDDER FACTFOLD_EMBEDDER_BASE_URL FACTFOLD_EMBEDDER_API_KEY
export FACTFOLD_HOME="$PWD/.demo"
PATH="$PWD/.venv/bin:$PATH"

show() {
    printf '\n$ factfold %s\n' "$(python -c 'import shlex, sys; print(shlex.join(sys.argv[1:]))' "$@")"
    factfold "$@"
}

factfold down >/dev/null
rm -rf "$FACTFOLD_HOME"
trap 'factfold down >/dev/null' EXIT

show import examples/slack-export
show facts
show why "$(factfold facts --json | python -c '
import json, sys
print(next(fact["id"][:8] for fact in map(json.loads, sys.stdin) if fact["key"] == "lives_in"))')"
show conflicts
show context "Is anyone allergic to anything? I am booking lunch." --speaker Maya --budget 400
show consolidate
show digest --since 2025-01-01
printf '\nTo look further: FACTFOLD_HOME=.demo .venv/bin/factfold facts --history (and `down` when you have finished)\n'
