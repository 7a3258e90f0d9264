// The `lifetime` hook: a sandbox was handed out. Should it go on, sleep or end?

/** @import { Duration, Policy, Question, Shape } from "./types.js" */

import { guest, millis, verdict } from "./abi.js";

export { noOpinion } from "./abi.js";

/** @typedef {{ number: number, sinceRequest: Duration, sinceByte: Duration, openConnections: number }} Port */

/**
 * The traffic that routers have seen. Nothing is known of the time before `observedFor`.
 * @typedef {{ observedFor: Duration, ports: Port[] }} Activity
 */

/**
 * @typedef {Question & {
 *   age: Duration,
 *   readyFor?: Duration,
 *   asleepFor?: Duration,
 *   suspended: boolean,
 *   activity?: Activity,
 *   waitingForRoom: number,
 * }} LifetimeInput
 */

/**
 * Makes the plugin. Export the result as `lifetime`.
 * @template {Shape} Settings
 * @param {Policy<Settings, LifetimeInput, "lifetime">} definition
 */
export function policy(definition) {
  return guest("lifetime", definition);
}

/**
 * Leaves it as it is, awake or asleep, and asks again after this long.
 * @param {Duration} after
 * @param {string} reason
 */
export function keep(after, reason) {
  return verdict("lifetime", { action: { tag: "keep", val: millis(after) } }, reason);
}

/**
 * Removes its pod and keeps its volumes, if the template's `berm.dev/lifetime` allows that.
 * @param {string} reason
 */
export function suspend(reason) {
  return verdict("lifetime", { action: { tag: "suspend" } }, reason);
}

/**
 * Ends it as its `shutdownTime` would, if the template's `berm.dev/lifetime` allows that.
 * @param {string} reason
 */
export function expire(reason) {
  return verdict("lifetime", { action: { tag: "expire" } }, reason);
}

/**
 * How long it is known to have been ready without traffic. Undefined if it is not ready, or unknown.
 * @param {LifetimeInput} sandbox
 * @param {object} [options]
 * @param {number[]} [options.ignorePorts]
 * @param {boolean} [options.countOpenConnections] Whether a silent connection counts as traffic.
 * @returns {Duration | undefined}
 */
export function idleFor({ readyFor, activity }, { ignorePorts = [], countOpenConnections = true } = {}) {
  if (readyFor === undefined || activity === undefined) return undefined;
  const ports = activity.ports.filter((port) => !ignorePorts.includes(port.number));
  if (countOpenConnections && ports.some((port) => port.openConnections > 0)) return 0;
  const quiet = ports.map((port) => Math.min(port.sinceRequest, port.sinceByte));
  return Math.min(readyFor, activity.observedFor, ...quiet);
}
