// node componentize.mjs WORLD OUTPUT, in the project: makes a component of plugin.js.
//
// The command line of componentize-js 0.23 cannot open a WIT file, so this hands its API the text.

import { readFile, writeFile } from "node:fs/promises";
import process from "node:process";
import { componentize } from "@bytecodealliance/componentize-js";

const [worldName, output] = process.argv.slice(2);

try {
  const { component } = await componentize({
    sourcePath: "plugin.js",
    witWorld: await readFile(new URL("wit/policy.wit", import.meta.url), "utf8"),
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
