# shellcheck shell=bash
# Sourced by the scripts that pack programs for other machines.

# bundle TOOLCHAIN PROGRAM LIBRARIES COPY
# Strips PROGRAM into COPY, and what it needs from the folder LIBRARIES into lib/ beside that.
bundle() {
  local tools=$1/bin libraries=$3 lib waiting=("$2") name
  lib=$(dirname "$4")/lib
  mkdir -p "$lib"
  "$tools/llvm-strip" "$2" -o "$4"
  chmod 755 "$4"
  while ((${#waiting[@]})); do
    for name in $("$tools/llvm-objdump" -p "${waiting[0]}" | awk '$1 == "NEEDED" { print $2 }'); do
      # What the environment lacks is part of glibc.
      [[ -e $libraries/$name && ! -e $lib/$name ]] || continue
      "$tools/llvm-strip" --strip-unneeded "$libraries/$name" -o "$lib/$name"
      waiting+=("$libraries/$name")
    done
    waiting=("${waiting[@]:1}")
  done
}
