// Settings, inputs and answers in the JavaScript SDK, with the host's log stubbed.

import assert from "node:assert/strict";
import { registerHooks } from "node:module";
import { test } from "node:test";

registerHooks({
  resolve: (name, context, next) =>
    next(name.startsWith("berm:") ? "data:text/javascript,export function log() {}" : name, context),
});
const { serve } = await import("../../plugins/sdk-js/admit.js");
const { idleFor } = await import("../../plugins/sdk-js/lifetime.js");
const { rollBack } = await import("../../plugins/sdk-js/rollback.js");
const { noOpinion, policy, scaleTo } = await import("../../plugins/sdk-js/scale.js");
const { boolean, count, duration, list, map, number, optional, record, text } = await import(
  "../../plugins/sdk-js/settings.js"
);

const settings = record({
  count,
  on: optional(boolean, false),
  name: optional(text),
  rules: optional(list(record({ maxWait: duration }))),
  weights: optional(map(number)),
});

const ask = (decide, input = {}) => policy({ settings: {}, decide }).decide("{}", input);

test("settings are read as people write them", () => {
  const written = { count: "3", on: "true", name: 7, rules: { maxWait: "1m30.5s" }, weights: null };
  const read = { count: 3, on: true, name: "7", rules: [{ maxWait: 90_500 }], weights: undefined };
  assert.deepEqual(settings.read(written, ""), read);
});

test("a mistake in settings is named with its place", () => {
  for (const [written, path, message] of [
    [{}, "", /missing key `count`/],
    [{ toString: 1 }, "/toString", /unknown key `toString`/],
    [{ count: 1, name: 1.1 }, "/name", /put it in quotes/],
    [{ count: -1 }, "/count", /expected a whole number/],
    [{ count: 1, rules: [{ maxWait: 0 }, { maxWait: 30 }] }, "/rules/1/maxWait", /a duration/],
    [{ count: 1, weights: { "a/b": "NaN" } }, "/weights/a~1b", /expected a number/],
    [[], "", /expected keys and values/],
  ]) {
    assert.throws(() => settings.read(written, ""), { path, message });
  }
});

test("times and labels are lifted", () => {
  let lifted;
  const keep = (_, input) => {
    lifted = input;
    return noOpinion();
  };
  ask(keep, { subject: { labels: [["at", "x"]] }, warmUps: [{ at: 5n, took: 1500n }] });
  const labels = new Map([["at", "x"]]);
  assert.deepEqual(lifted, { subject: { labels }, warmUps: [{ at: new Date(5), took: 1500 }] });
});

test("a fact is JSON text in the map, and a value as a property", () => {
  const facts = [
    ["disruption", '"Evicted"'],
    ["size", "7"],
  ];
  const describe = (_, { facts }) => scaleTo(facts.size, `${facts.get("disruption")} ${facts.disruption}`);
  const { target, reason } = ask(describe, { facts }).val;
  assert.deepEqual([target, reason], [2, '"Evicted" Evicted']);
});

test("a fact that is left out reads as empty", () => {
  const describe = (_, { facts }) => scaleTo(facts.waitingClaims, facts.nodeLabels.get("zone") ?? "none");
  const facts = [
    ["waitingClaims", "4"],
    ["nodeLabels", '{"zone": "a"}'],
  ];
  const [full, empty] = [facts, []].map((facts) => ask(describe, { facts }).val);
  assert.deepEqual([full.target, full.reason, empty.target, empty.reason], [4, "a", 0, "none"]);
});

test("a delay is rounded up", () => {
  const { val } = ask(() => scaleTo(3, "why", { maxCreate: 0, askAgain: 1.001 }));
  assert.deepEqual(val, { target: 3, maxCreate: 0, askAgain: 2n, reason: "why", facts: [] });
});

test("a wrong answer is an error that says so", () => {
  for (const [decide, message] of [
    [() => {}, /decide returned undefined/],
    [() => rollBack("why"), /no answer of the scale hook/],
    [() => scaleTo(Number.NaN, "why"), /target must be a whole number/],
    [() => scaleTo(-1, "why"), /target must be a whole number/],
    [() => noOpinion("30s"), /must be a number of milliseconds/],
  ]) {
    assert.throws(
      () => ask(decide),
      (thrown) => typeof thrown === "string" && message.test(thrown),
    );
  }
});

test("terms are lowered to their records", () => {
  const lower = (terms) => serve("why", terms).val.action.val;
  const absent = { member: undefined, limit: undefined, size: undefined, askAgain: undefined };
  assert.deepEqual(lower(), { cold: true, priority: 0, ...absent });
  const [limit, size] = [
    { maxClaims: 3, group: "a" },
    { cpu: "2", memory: "1Gi" },
  ];
  const terms = { cold: false, member: "m", priority: -1, limit, size };
  assert.deepEqual(lower({ ...terms, askAgain: 5 }), { ...terms, askAgain: 5n });
  for (const [wrong, message] of [
    [{ cold: "false" }, /cold must be true or false/],
    [{ priority: 2 ** 31 }, /priority must be a whole number from -2147483648 to 2147483647/],
    [{ maxClaims: 3 }, /the terms must be an object with any of cold, .*, not maxClaims/],
    [{ limit: 3 }, /limit must be an object/],
    [{ limit: { group: "a" } }, /maxClaims must be a whole number from 0/],
    [{ size: { cpus: "2" } }, /any of cpu, memory, not cpus/],
    [{ size: { cpu: 2 } }, /cpu must be a string/],
  ]) {
    assert.throws(() => lower(wrong), message);
  }
});

test("idle time is the least that anything shows", () => {
  const ports = [{ number: 80, sinceRequest: 60, sinceByte: 50, openConnections: 1 }];
  const idle = (readyFor, observedFor, options) =>
    idleFor({ readyFor, activity: observedFor && { observedFor, ports } }, options);
  assert.deepEqual([idle(90, 90), idle(undefined, 90), idle(90, undefined)], [0, undefined, undefined]);
  assert.equal(idle(90, 90, { countOpenConnections: false }), 50);
  assert.deepEqual([idle(70, 80, { ignorePorts: [80] }), idle(90, 80, { ignorePorts: [80] })], [70, 80]);
});
