#!/usr/bin/env bash
# Prints the path of a script that runs a command with Oclgrind as its only OpenCL device.
# shellcheck source=tools/dev/setup/environment.sh
source "$(dirname "$(readlink -f "$0")")/environment.sh"
source "$root/tools/dev/setup/debian.sh"

prefix=$cache/oclgrind
script=$prefix/bin/with-oclgrind
if [[ ! -x $script ]]; then
  # Its library's name has its version.
  unpack_debian "$prefix" oclgrind '?name(^liboclgrind-[0-9])'
  libraries=$prefix/usr/lib/x86_64-linux-gnu
  echo "$prefix/usr/lib/oclgrind/liboclgrind-rt-icd.so" >"$prefix/oclgrind.icd"
  headers=("$libraries"/oclgrind/*)
  cat >"$script" <<END
#!/bin/sh
export LD_LIBRARY_PATH=$libraries OCLGRIND_ICD_VENDORS=$prefix OCLGRIND_PCH_DIR=${headers[0]}
exec "\$@"
END
  chmod +x "$script"
fi
echo "$script"
