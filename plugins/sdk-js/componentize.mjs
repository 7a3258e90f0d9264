// node componentize.mjs WORLD OUTPUT, in the project: makes a component of plugin.js.
//
// The command line of componentize-js 0.23 cannot open a WIT file, so this hands its API the text.

import { readFile, writeFile } from "node:fs/promises";
import process from "node:process";
import { componentize } from "@bytecodealliance/componentize-js";

const [worldName, output] = process.argv.slice(2);

/**
 * One text can hold several packages only if each is in braces.
 * @param {string} path
 */
async function nested(path) {
  const text = await readFile(new URL(path, import.meta.url), "utf8");
  return `${text.replace(/^(package .+);$/m, "$1 {")}}\n`;
}

try {
  const packages = await Promise.all(["wit/policy.wit", "wit/1.1.0/policy.wit"].map(nested));
  const { component } = await componentize({
    sourcePath: "plugin.js",
    witWorld: `package berm:plugin;\n${packages.join("")}`,
    worldName,
    // Each of these would import WASI.
    disableFeatures: ["stdio", "random", "clocks", "http", "fetch-event"],
  });
  await writeFile(output, component);
} catch (error) {
  // The message is about plugin.js, and the stack only about the tool.
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
