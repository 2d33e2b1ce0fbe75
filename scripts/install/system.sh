#!/usr/bin/env bash
# Installs the system's packages that the tests need and this machine lacks. It knows only apt.
set -euo pipefail

packages=()
need() { [ -x "$1" ] || command -v "$1" >/dev/null || packages+=("$2"); }
need bwrap bubblewrap
need /usr/bin/pytest python3-pytest
need /usr/bin/pip3 python3-pip
need make make
need ps procps
need git git
need git-crypt git-crypt
need curl curl
need node nodejs
need npm npm
need go golang-go
need javac default-jdk-headless
need chromium chromium
need openssl openssl
need ssh-keygen openssh-client
need shellcheck shellcheck
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || packages+=(postgresql)
/usr/bin/python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
[ ${#packages[@]} -gt 0 ] || exit 0

echo "installing ${packages[*]}" >&2
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
