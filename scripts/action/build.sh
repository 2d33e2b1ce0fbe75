#!/usr/bin/env bash
# Provides Probatum for the Action, unless the cache has brought it. At a release's tag it downloads that release's binary,
# and otherwise it builds one. It works in the Action's own directory, so the pull request cannot choose the compiler.
set -euo pipefail
cd "$(dirname "$0")/../.."

root=$RUNNER_TEMP/probatum-build
[ ! -x "$root/bin/probatum" ] || exit 0

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
package=probatum-${RUNNER_OS,,}-${RUNNER_ARCH,,}-$version.tgz
download() { curl -fsSL --create-dirs -o "$root/$1" "$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF/$1"; }
if [ "$ACTION_REF" = "v$version" ] && download SHA256SUMS && download "$package"; then
  cd "$root"
  grep -F "  $package" SHA256SUMS | sha256sum --check --quiet
  mkdir -p bin
  tar -xzf "$package" -C bin --strip-components=1 package/probatum
else
  cargo install --locked --root "$root" --path crates/probatum
fi
