import { createRequire } from "node:module";

/** The package that has this platform's binary. npm installs it beside this one. */
export const BINARY_PACKAGE = `probatum-${process.platform}-${process.arch}`;

export function bundledBinary(): string | undefined {
  const file = process.platform === "win32" ? "probatum.exe" : "probatum";
  try {
    return createRequire(import.meta.url).resolve(`${BINARY_PACKAGE}/${file}`);
  } catch {
    return undefined;
  }
}
