// Prints the TypeScript types for the definitions in a schema file. `cargo xtask generate` runs it.

import { readFileSync } from "node:fs";

import { compile } from "json-schema-to-typescript";

// A reference with a description of its own would become a numbered copy of its type.
const bare = (_, value) => (value?.$ref ? { $ref: value.$ref } : value);
const { $defs } = JSON.parse(readFileSync(process.argv[2], "utf8"), bare);
const everything = { $defs, anyOf: Object.keys($defs).map((name) => ({ $ref: `#/$defs/${name}` })) };
const options = { additionalProperties: false, bannerComment: "", style: { printWidth: 120, bracketSpacing: true } };
const source = await compile(everything, "Everything", options);
process.stdout.write(source.replace(/^export type Everything =[^;]*;\n/m, ""));
