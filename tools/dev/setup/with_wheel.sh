# shellcheck shell=bash
# Sourced after environment.sh.

# Runs a Python module of the checkout in the environment at $1, with a new wheel of hone installed.
run_with_wheel() {
  local python=$1/bin/python
  site=$(mktemp -d)
  trap 'rm -rf "$site"' EXIT
  "${root:?}/tools/package" "$site" >&2
  pip_install "$python" --no-index --no-deps --target "$site" "$site"/*.whl
  PYTHONPATH=$root:$site "$python" -B -P -m "${@:2}"
}
