#!/usr/bin/env bash
# Install what pip cannot: `run` for Open3D's libraries, `build` for a compiler,
# `test` for a browser as well.
set -euo pipefail
PATH="$PATH:/usr/sbin:/sbin"

apt=() dnf=()
need() { apt+=("$1") && dnf+=("$2"); }
has_library() { ldconfig -p | grep -F "$1" > /dev/null; }
has_program() { command -v "$@" > /dev/null; }

if [ "$1" = run ]; then
  has_library libusb-1.0.so.0 || need libusb-1.0-0 libusb1
  has_library libEGL.so.1 || need libegl1 mesa-libEGL
  has_library libGL.so.1 || need libgl1 mesa-libGL
  has_library libX11.so.6 || need libx11-6 libX11
  has_library libgomp.so.1 || need libgomp1 libgomp
  "${PYTHON:-python3}" -c 'import ensurepip' 2> /dev/null || need python3-venv python3-pip
else
  [ "$1" = build ] || has_program chromium chromium-browser google-chrome || need chromium chromium
  has_program g++ || need g++ gcc-c++
  has_program cmake || need cmake cmake
  has_program ip || need iproute2 iproute
fi
[ ${#apt[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
if has_program apt-get; then
  echo "Installing ${apt[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${apt[@]}" > /dev/null
elif has_program dnf; then
  "${as_root[@]}" dnf install -y "${dnf[@]}"
else
  echo "Install your system's equivalents of these Debian packages, then try again: ${apt[*]}" >&2
  exit 1
fi
