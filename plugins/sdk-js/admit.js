// The `admit` hook: a claim wants a sandbox. May it have one, and on what terms?

/** @import { Duration, Policy, Question, Shape } from "./types.js" */

import { guest, millis, verdict, whole } from "./abi.js";

export { noOpinion } from "./abi.js";

/**
 * @typedef {{
 *   name: string,
 *   age: Duration,
 *   node?: string,
 *   nodeLabels: Map<string, string>,
 *   claimsOnNode: number,
 *   revision: string,
 * }} Candidate
 */

/**
 * @typedef {Question & {
 *   waited: Duration,
 *   queued: boolean,
 *   canStartWarm: boolean,
 *   lostSandbox: boolean,
 *   pool: { replicas: number, ready: number, starting: number },
 *   waitingAhead: number,
 *   candidates: Candidate[],
 * }} AdmitInput
 */

/**
 * @typedef {object} Terms
 * @property {boolean} [cold] False makes it wait for a ready member, rather than start its own Sandbox.
 * @property {string} [member] The name of the candidate that it prefers.
 * @property {number} [priority] Among queued claims, the highest goes first, and then the oldest.
 * @property {{ maxClaims: number, group?: string }} [limit] It waits while that many claims of the
 *   group hold a Sandbox. Without a group, every claim of the namespace counts.
 * @property {{ cpu?: string, memory?: string }} [size] Quantities for the first container. The
 *   template's `berm.dev/max-size` caps them, and without it they are vetoed.
 * @property {Duration} [askAgain] When to be asked again, if it still waits then.
 */

/**
 * Makes the plugin. Export the result as `admit`.
 * @template {Shape} Settings
 * @param {Policy<Settings, AdmitInput, "admit">} definition
 */
export function policy(definition) {
  return guest("admit", definition);
}

/**
 * Gives it a Sandbox, as soon as the terms allow.
 * @param {string} reason
 * @param {Terms} [terms]
 */
export function serve(reason, terms = {}) {
  const keys = ["cold", "member", "priority", "limit", "size", "askAgain"];
  const { cold = true, member, priority = 0, limit, size, askAgain } = only(keys, "the terms", terms);
  if (typeof cold !== "boolean") throw new TypeError(`cold must be true or false, not ${cold}`);
  const val = {
    cold,
    member: text("member", member),
    priority: whole("priority", priority, -(2 ** 31)),
    limit: limit === undefined ? undefined : lowerLimit(limit),
    size: size === undefined ? undefined : lowerSize(size),
    askAgain: askAgain === undefined ? undefined : millis(askAgain),
  };
  return verdict("admit", { action: { tag: "serve", val } }, reason);
}

/**
 * Keeps it queued, and asks again after this long.
 * @param {Duration} after
 * @param {string} reason
 */
export function wait(after, reason) {
  return verdict("admit", { action: { tag: "wait", val: millis(after) } }, reason);
}

/**
 * Fails it, until its `berm.dev/retry` changes.
 * @param {string} reason
 */
export function refuse(reason) {
  return verdict("admit", { action: { tag: "refuse" } }, reason);
}

/** @param {NonNullable<Terms["limit"]>} limit */
function lowerLimit(limit) {
  const { maxClaims, group } = only(["maxClaims", "group"], "limit", limit);
  return { maxClaims: whole("maxClaims", maxClaims), group: text("group", group) };
}

/** @param {NonNullable<Terms["size"]>} size */
function lowerSize(size) {
  const { cpu, memory } = only(["cpu", "memory"], "size", size);
  return { cpu: text("cpu", cpu), memory: text("memory", memory) };
}

/**
 * A misspelt key would otherwise serve the claim without that term.
 * @template {object} Given
 * @param {string[]} keys
 * @param {string} name
 * @param {Given} given
 */
function only(keys, name, given) {
  const isObject = typeof given === "object" && given !== null;
  const found = isObject ? Object.keys(given).find((key) => !keys.includes(key)) : String(given);
  if (found === undefined) return given;
  throw new TypeError(`${name} must be an object with any of ${keys.join(", ")}, not ${found}`);
}

/**
 * The bindings would trap on anything else.
 * @param {string} name
 * @param {string | undefined} value
 */
function text(name, value) {
  if (value === undefined || typeof value === "string") return value;
  throw new TypeError(`${name} must be a string, not ${value}`);
}
