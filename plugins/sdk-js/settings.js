// Readers for a policy's settings, as people write YAML: numbers and booleans may be quoted, one
// value stands for a list of one, and a key without a value counts as absent.

/** @import { Read, Reader, Shape } from "./types.js" */

const UNITS = new Map(Object.entries({ ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }));
const TERM = /(\d+(?:\.\d+)?) *(ms|s|m|h|d) */g;

/** Something that is wrong or doubtful in the settings. */
export class Finding extends Error {
  /**
   * @param {string} path A JSON Pointer into the settings, such as `/rules/0`.
   * @param {string} message
   */
  constructor(path, message) {
    super(message);
    this.path = path;
  }
}

export const text = scalar("text", (written) => written);

export const number = scalar("a number", (written) =>
  written.trim() !== "" && Number.isFinite(Number(written)) ? Number(written) : undefined,
);

export const count = scalar("a whole number, 0 or more", (written) =>
  /^\d{1,15}$/.test(written) ? Number(written) : undefined,
);

export const boolean = scalar("true or false", (written) =>
  written === "true" || written === "false" ? written === "true" : undefined,
);

/** Reads `30s`, `1m30s`, `500ms`, `1.5h` or `0` as milliseconds. */
export const duration = scalar("a duration such as 30s or 1m30s", (written) => {
  if (written === "0") return 0;
  if (written === "" || written.replace(TERM, "") !== "") return undefined;
  const terms = [...written.matchAll(TERM)];
  return terms.reduce((sum, [, amount, unit]) => sum + Number(amount) * Number(UNITS.get(unit)), 0);
});

/**
 * A key that may be left out.
 * @template T
 * @template [Fallback=undefined]
 * @param {Reader<T>} reader
 * @param {Fallback} [fallback]
 * @returns {Reader<T | NoInfer<Fallback>>}
 */
export function optional({ read }, fallback) {
  return {
    optional: true,
    read: (value, path) => (isAbsent(value) ? /** @type {Fallback} */ (fallback) : read(value, path)),
  };
}

/**
 * @template T
 * @param {Reader<T>} reader
 * @returns {Reader<T[]>}
 */
export function list({ read }) {
  return {
    read: (value, path) =>
      Array.isArray(value) ? value.map((item, index) => read(item, `${path}/${index}`)) : [read(value, path)],
  };
}

/**
 * Any keys, with values of one kind.
 * @template T
 * @param {Reader<T>} reader
 * @returns {Reader<Map<string, T>>}
 */
export function map({ read }) {
  return {
    read: (value, path) =>
      new Map([...entries(value, path)].map(([key, item]) => [key, read(item, join(path, key))])),
  };
}

/**
 * These keys and no others.
 * @template {Shape} Keys
 * @param {Keys} shape
 * @returns {Reader<Read<Keys>>}
 */
export function record(shape) {
  return {
    read(value, path) {
      const given = entries(value, path);
      for (const key of given.keys()) {
        if (Object.hasOwn(shape, key)) continue;
        const known = Object.keys(shape).join(", ");
        throw new Finding(join(path, key), `unknown key \`${key}\`; known keys: ${known}`);
      }
      const fields = Object.entries(shape).map(([key, { read, optional }]) => {
        if (isAbsent(given.get(key)) && !optional) throw new Finding(path, `missing key \`${key}\``);
        return [key, read(given.get(key), join(path, key))];
      });
      return Object.fromEntries(fields);
    },
  };
}

/**
 * @template T
 * @param {string} expected
 * @param {(written: string) => T | undefined} parse
 * @returns {Reader<T>}
 */
function scalar(expected, parse) {
  return {
    read(value, path) {
      // YAML has already made 1.1 of `1.10`.
      if (expected === "text" && typeof value === "number" && !Number.isInteger(value)) {
        throw new Finding(path, "a decimal number may lose digits as text: put it in quotes");
      }
      const parsed = typeof value === "object" ? undefined : parse(String(value));
      if (parsed !== undefined) return parsed;
      throw new Finding(path, `expected ${expected}, found ${JSON.stringify(value)}`);
    },
  };
}

/**
 * @param {unknown} value
 * @param {string} path
 * @returns {Map<string, unknown>}
 */
function entries(value, path) {
  if (typeof value === "object" && !Array.isArray(value)) return new Map(Object.entries(value ?? {}));
  throw new Finding(path, `expected keys and values, found ${JSON.stringify(value)}`);
}

/** @param {unknown} value */
function isAbsent(value) {
  return value === undefined || value === null || value === "";
}

/**
 * @param {string} path
 * @param {string} key
 */
function join(path, key) {
  return `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}
