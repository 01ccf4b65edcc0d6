#!/usr/bin/env bash
# Prints a PATH that has qemu-system-arm and arm-none-eabi-gcc. conda-forge has neither, so where
# they are missing this unpacks Debian's packages into the cache, which needs no root.
# shellcheck source=tools/dev/setup/environment.sh
source "$(dirname "$(readlink -f "$0")")/environment.sh"
source "$root/tools/dev/setup/debian.sh"

if emulator=$(command -v qemu-system-arm) && compiler=$(command -v arm-none-eabi-gcc); then
  echo "${emulator%/*}:${compiler%/*}"
  exit
fi

prefix=$cache/cortex-m
packages=(qemu-system-arm gcc-arm-none-eabi binutils-arm-none-eabi libnewlib-arm-none-eabi libnewlib-dev)
if [[ ! -x $prefix/bin/qemu-system-arm ]]; then
  unpack_debian "$prefix" "${packages[@]}"
  ln -s newlib "$prefix/usr/lib/arm-none-eabi/lib"
  ln -s ../../include/newlib "$prefix/usr/lib/arm-none-eabi/include"
  for program in arm-none-eabi-gcc qemu-system-arm; do
    libraries=$prefix/usr/lib/x86_64-linux-gnu:$prefix/lib/x86_64-linux-gnu
    printf '#!/bin/sh\nLD_LIBRARY_PATH=%s exec %s "$@"\n' "$libraries" "$prefix/usr/bin/$program" >"$prefix/bin/$program"
    chmod +x "$prefix/bin/$program"
  done
fi
echo "$prefix/bin"
