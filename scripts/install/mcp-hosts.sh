#!/usr/bin/env bash
# Installs the other projects' programs that the tests of MCP, ACP, hooks and the console use: the official clients and servers, the conformance suite,
# Claude Code, Codex, Gemini CLI, acpx, uv, nginx, and Playwright, which drives the machine's own Chromium.
set -euo pipefail

directory=$HOME/.cache/probatum-mcp-hosts
mkdir -p "$directory"
# Without micromamba, the rest is still worth installing.
status=0
from_conda() {
  [ -x "$directory/$1/bin/$1" ] ||
    micromamba create --quiet --yes --prefix "$directory/$1" --override-channels --channel conda-forge "$2" || status=1
}
from_conda nginx nginx
# The conformance suite needs a newer Node than Debian has.
from_conda node nodejs=24
PATH=$directory/node/bin:$PATH npm install --prefix "$directory" --no-audit --no-fund --ignore-scripts --save-exact \
  @modelcontextprotocol/client@2.6.0 @modelcontextprotocol/conformance@0.2.0-alpha.12 @openai/codex@0.177.3 \
  @anthropic-ai/claude-code@2.1.358 @google/gemini-cli@0.72.0 @agentclientprotocol/sdk@2.14.0 acpx@0.19.1
python3 -m venv "$directory/python"
"$directory/python/bin/pip" install --quiet --disable-pip-version-check mcp==2.4.1 playwright==1.66.1 uv==0.13.15

# The tests have no network, so `npx` and `uvx` take the servers from these caches.
servers=$directory/servers
mkdir -p "$servers"
npm config get registry >"$servers/registry"
for server in filesystem everything; do
  npm exec --cache "$servers/npm" --ignore-scripts --yes --package "@modelcontextprotocol/server-$server@2026.8.31" -- true
done
"$directory/python/bin/pip" download --quiet --disable-pip-version-check --dest "$servers/wheels" \
  mcp-server-git==2026.10.19
exit $status
