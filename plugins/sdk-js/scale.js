// The `scale` hook: how many warm sandboxes should a pool keep, and how fast should it make them?

/** @import { Duration, Policy, Question, Shape } from "./types.js" */

import { guest, millis, verdict, whole } from "./abi.js";

export { noOpinion } from "./abi.js";

/**
 * @typedef {Question & {
 *   replicas: number,
 *   maxReplicas: number,
 *   members: { ready: number, starting: number, unschedulable: number, terminating: number, inFlight: number },
 *   failures: { at: Date, cause: string }[],
 *   warmUps: { at: Date, took: Duration }[],
 *   claims: { warm: number, cold: number }[],
 *   history: Duration,
 *   previousTarget: number,
 *   previousTargetAt: Date,
 * }} ScaleInput
 */

/**
 * Makes the plugin. Export the result as `scale`.
 * @template {Shape} Settings
 * @param {Policy<Settings, ScaleInput, "scale">} definition
 */
export function policy(definition) {
  return guest("scale", definition);
}

/**
 * Keeps `target` members.
 * @param {number} target
 * @param {string} reason
 * @param {object} [options]
 * @param {number} [options.maxCreate] The most members to create on this answer.
 * @param {Duration} [options.askAgain] When to be asked again, even if no count changes.
 */
export function scaleTo(target, reason, { maxCreate, askAgain } = {}) {
  const decision = {
    target: whole("target", target),
    maxCreate: maxCreate === undefined ? undefined : whole("maxCreate", maxCreate),
    askAgain: askAgain === undefined ? undefined : millis(askAgain),
  };
  return verdict("scale", decision, reason);
}

/**
 * The claims, warm and cold, of the last `window`, which is rounded up to whole seconds.
 * @param {ScaleInput} pool
 * @param {Duration} window
 */
export function claimsWithin({ claims }, window) {
  const start = Math.max(0, claims.length - Math.ceil(window / 1000));
  return claims.slice(start).reduce((sum, { warm, cold }) => sum + warm + cold, 0);
}
