// The `snapshot` hook: a report on a pod would turn Ready on or off, or end a resize. Accept it?

/** @import { Duration, Policy, Shape, SnapshotInput } from "./types.js" */

import { guest, millis, verdict } from "./abi.js";

export { noOpinion } from "./abi.js";

/**
 * Makes the plugin. Export the result as `snapshot`.
 * @template {Shape} Settings
 * @param {Policy<Settings, SnapshotInput, "snapshot">} definition
 */
export function policy(definition) {
  return guest("snapshot", definition);
}

/**
 * Believes the report, and moves the status.
 * @param {string} reason
 */
export function accept(reason) {
  return verdict("snapshot", { action: { tag: "accept" } }, reason);
}

/**
 * Keeps the status, and asks again after this long, or sooner if the pod changes.
 * @param {Duration} after
 * @param {string} reason
 */
export function defer(after, reason) {
  return verdict("snapshot", { action: { tag: "defer", val: millis(after) } }, reason);
}

/**
 * The pod is unfit. It is not Ready, and goes to the rollback hook as `SnapshotRejected`.
 * @param {string} reason
 */
export function reject(reason) {
  return verdict("snapshot", { action: { tag: "reject" } }, reason);
}
