#!/usr/bin/env node
/** The `probatum` command: the bundled binary, with this process's streams and signals. */

import { spawn } from "node:child_process";
import { constants } from "node:os";

import { BINARY_PACKAGE, bundledBinary } from "./binary.js";

function fail(message: string): never {
  console.error(`error: ${message}`);
  process.exit(1);
}

const binary = bundledBinary() ?? fail(`the package ${BINARY_PACKAGE}, which has the binary, is not installed`);
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`${binary} cannot be started: ${error.message}`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // A terminal sends its Ctrl-C to the child as well, which would take a second one for impatience.
  // On Windows the console's is the only gentle signal.
  process.on(signal, () => process.platform !== "win32" && child.kill("SIGTERM"));
}
