# Unpacks Debian's packages, with what they need and this machine lacks. That takes no root.
# Usage: unpack_debian FOLDER PACKAGE...
# shellcheck shell=bash
unpack_debian() {
  local prefix=$1 package
  shift
  command -v apt-get >/dev/null || die "this needs apt-get, or else these installed: $*"
  rm -rf "$prefix"
  mkdir -p "$prefix"/{bin,apt/{lists,archives}/partial}
  local apt=(apt-get -qq -o "Dir::State::lists=$prefix/apt/lists" -o "Dir::Cache=$prefix/apt" -o Debug::NoLocking=1)
  "${apt[@]}" update >&2
  "${apt[@]}" install --download-only --reinstall --no-install-recommends "$@" >&2
  for package in "$prefix"/apt/archives/*.deb; do dpkg-deb -x "$package" "$prefix"; done
  rm -rf "$prefix/apt"
}
