// Joins a policy to the bindings that componentize-js generates.

/** @import { Answer, Duration, Policy, Shape } from "./types.js" */

import { log } from "berm:policy/log@1.0.0";
import { Finding, record } from "./settings.js";

const TIMESTAMP = /^(now|at)$|At$/;
const MAPS = new Set(["labels", "annotations", "nodeLabels"]);
/** Berm leaves these facts out while they are empty. */
const EMPTY_FACTS = Object.entries({
  nodeLabels: "{}",
  containers: "[]",
  waitingClaims: "0",
  refusedMembers: "0",
});

for (const name of /** @type {const} */ (["debug", "log", "info", "warn", "error"])) {
  console[name] = (...values) => log(name === "log" ? "info" : name, values.map(show).join(" "));
}

/**
 * The functions that a component exports for `hook`.
 * @template {Shape} Settings
 * @template Input
 * @template {string} Hook
 * @param {Hook} hook
 * @param {Policy<Settings, Input, Hook>} policy
 */
export function guest(hook, policy) {
  const { read } = record(policy.settings);
  // The bindings turn what is thrown into the call's error, unless it is an Error, which traps.
  return {
    /** @param {string} settings */
    checkSettings(settings) {
      try {
        const parsed = read(JSON.parse(settings), "");
        return policy.check?.(parsed) ?? [];
      } catch (error) {
        throw error instanceof Finding
          ? { path: error.path, message: error.message }
          : { path: "", message: describe(error) };
      }
    },
    /**
     * @param {string} settings
     * @param {unknown} input
     */
    decide(settings, input) {
      try {
        const answer = policy.decide(read(JSON.parse(settings), ""), /** @type {Input} */ (lift(input)));
        if (answer?.tag === "no-opinion" || answer?.hook === hook) return answer;
        throw new TypeError(`decide returned ${show(answer)}, which is no answer of the ${hook} hook`);
      } catch (error) {
        throw describe(error);
      }
    },
  };
}

/**
 * Leaves it to the next policy.
 * @param {Duration} [askAgain]
 * @returns {Answer<never>}
 */
export function noOpinion(askAgain) {
  return { tag: "no-opinion", val: askAgain === undefined ? undefined : millis(askAgain) };
}

/**
 * @template {string} Hook
 * @param {Hook} hook
 * @param {object} decision
 * @param {string} reason
 * @returns {Answer<Hook>}
 */
export function verdict(hook, decision, reason) {
  return { tag: "verdict", hook, val: { ...decision, reason: String(reason ?? ""), facts: [] } };
}

/**
 * Rounds up, so that a plugin is never woken just before the moment that it waits for.
 * @param {Duration} duration
 */
export function millis(duration) {
  if (typeof duration !== "number" || Number.isNaN(duration)) {
    throw new TypeError(`a delay must be a number of milliseconds, not ${show(duration)}`);
  }
  return BigInt(Math.min(Math.max(0, Math.ceil(duration)), Number.MAX_SAFE_INTEGER));
}

/**
 * Checks a 32-bit number. The bindings would turn NaN into 0, which empties a pool, and -1 into four billion.
 * @param {string} name
 * @param {number} value
 * @param {number} [least]
 */
export function whole(name, value, least = 0) {
  const most = least + 2 ** 32 - 1;
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new RangeError(`${name} must be a whole number from ${least} to ${most}, not ${value}`);
}

/**
 * Turns the bindings' big integers into numbers and dates, and their pairs into maps.
 * @param {unknown} value
 * @param {string} [key]
 * @returns {unknown}
 */
function lift(value, key = "") {
  if (typeof value === "bigint") return TIMESTAMP.test(key) ? new Date(Number(value)) : Number(value);
  if (Array.isArray(value) && key === "facts") return liftFacts(value);
  if (Array.isArray(value)) return MAPS.has(key) ? new Map(value) : value.map((item) => lift(item));
  if (typeof value !== "object" || value === null) return value;
  const fields = /** @type {Record<string, unknown>} */ (value);
  for (const name in fields) fields[name] = lift(fields[name], name);
  return fields;
}

/**
 * A map of JSON text, which also has each fact as a decoded property.
 * @param {[string, string][]} pairs
 */
function liftFacts(pairs) {
  const facts = new Map(pairs);
  for (const [name, json] of [...pairs, ...EMPTY_FACTS]) {
    const get = () => (MAPS.has(name) ? new Map(Object.entries(JSON.parse(json))) : JSON.parse(json));
    if (!(name in facts)) Object.defineProperty(facts, name, { get });
  }
  return facts;
}

/**
 * The error and the author's last line.
 * @param {unknown} error
 */
function describe(error) {
  const line = error instanceof Error && error.stack?.match(/\bplugin\.js:(\d+)/)?.[1];
  return line ? `${error} (plugin.js, line ${line})` : show(error);
}

/** @param {unknown} value */
function show(value) {
  if (typeof value !== "object" || value instanceof Error) return String(value);
  return JSON.stringify(value, (_, part) => {
    if (part instanceof Map) return Object.fromEntries(part);
    return typeof part === "bigint" ? Number(part) : part;
  });
}
