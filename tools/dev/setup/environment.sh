# shellcheck shell=bash
# Sourced by the project's scripts. Sets $root and $cache, and makes pinned conda environments.
set -euo pipefail

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

root=$(readlink -f "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../../..")
if [[ ${XDG_CACHE_HOME:-} == /* ]]; then
  cache=$XDG_CACHE_HOME/hone
else
  cache=~/.cache/hone
fi

# Prints the prefix of the environment that third_party/$1 describes, creating it if need be.
# It is $cache/$2, unless other pins have that name: a finished environment is never changed,
# since another checkout may be running from it.
environment() {
  local file=$root/third_party/$1 name=$2 pins prefix
  pins=$(sed -e 's/[[:space:]]*\(#.*\)\?$//' -e '/^$/d' "$file")
  for prefix in "$cache/$name" "$cache/$name-$(sha256sum <<<"$pins" | cut -c1-12)"; do
    [[ -f $prefix/pins ]] || create_environment "$file" "$prefix" "$pins" >&2 </dev/null || exit
    if [[ $(<"$prefix/pins") == "$pins" ]]; then
      echo "$prefix"
      return
    fi
  done
  die "$prefix is damaged; delete it and try again"
}

# The `pins` file is written last, so a prefix without one was interrupted.
create_environment() (
  local file=$1 prefix=$2 pins=$3
  [[ $(uname -sm) == "Linux x86_64" ]] || die "hone builds on Linux x86-64, not on $(uname -sm)"
  [[ $cache != *[[:space:]]* ]] ||
    die "the toolchain cannot run from '$cache'; set XDG_CACHE_HOME to a path without spaces"
  mkdir -p "$cache" && [[ -w $cache ]] ||
    die "cannot write to $cache; set XDG_CACHE_HOME to a writable folder"

  exec 9>"$cache/setup.lock"
  if ! flock --nonblock 9; then
    echo "Waiting for another set-up to finish."
    flock 9 || die "cannot lock $cache/setup.lock"
  fi
  [[ ! -f $prefix/pins ]] || return 0

  echo "Installing ${file#"$root/"} into $prefix. This happens once."
  rm -rf "$prefix" &&
    install_conda_packages "$prefix" "$pins" &&
    install_pip_packages "$prefix" "$pins" &&
    echo "$pins" >"$prefix/pins.new" && mv "$prefix/pins.new" "$prefix/pins" ||
    die "could not install ${file#"$root/"}; check the network and the free space, then try again"
)

install_conda_packages() {
  local prefix=$1 specs platform
  platform=$(sed -n 's/^subdir: //p' <<<"$2")
  platform=${platform:-linux-64}
  mapfile -t specs < <(sed -n -e '/- pip:/d' -e 's/^  - //p' <<<"$2")
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --root-prefix "$cache/conda" --prefix "$prefix" \
      --platform "$platform" --override-channels --channel conda-forge "${specs[@]}"
  else
    install_with_rattler "$platform" "$prefix" "${specs[@]}"
  fi
}

# The list under `pip:` is complete, so that pip cannot replace a conda package.
install_pip_packages() {
  local prefix=$1 specs
  mapfile -t specs < <(sed -n 's/^      - //p' <<<"$2")
  ((${#specs[@]} == 0)) || pip_install "$prefix/bin/python" --no-deps "${specs[@]}"
}

# py-rattler is conda's solver and installer as a wheel, which any recent pip can fetch.
install_with_rattler() {
  local python installer=$cache/rattler
  for python in python3 python3.{14..10} ""; do
    [[ $python ]] || die "set-up needs micromamba, or Python 3.10 or later, on PATH"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null && break
  done
  rm -rf "$installer"
  if ! "$python" -m pip --version &>/dev/null; then
    "$python" -m venv "$installer/venv" &>/dev/null ||
      die "$python has neither pip nor venv; install one (Debian: python3-pip), or put micromamba on PATH"
    python=$installer/venv/bin/python
  fi
  pip_install "$python" --target "$installer/packages" py-rattler==0.30.0 &&
    PYTHONPATH=$installer/packages "$python" -B "$root/tools/dev/setup/install_packages.py" \
      "$cache/conda" "$@"
}

pip_install() {
  PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore \
    "$1" -m pip install --quiet --disable-pip-version-check --only-binary :all: "${@:2}"
}

# Replaces this process by a Python module of the checkout, run by the environment at $1.
exec_python() {
  # An idle pool of NumPy's would spin beside what is timed.
  OPENBLAS_NUM_THREADS=1 ORT_DISABLE_TELEMETRY=1 PYTHONPATH=$root PYTHONSAFEPATH=1 \
    PYTHONNOUSERSITE=1 PYTHONDONTWRITEBYTECODE=1 exec "$1/bin/python" -m "${@:2}"
}
