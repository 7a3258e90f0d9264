// What a plugin is given and may answer. wit/policy.wit describes each field.

/** A length of time in milliseconds. */
export type Duration = number;

export interface Subject {
  kind: string;
  /** The only field that a tenant cannot choose. */
  namespace: string;
  name: string;
  labels: Map<string, string>;
  annotations: Map<string, string>;
  template?: string;
  pool?: string;
}

interface Question {
  now: Date;
  subject: Subject;
  /** Further inputs, as JSON text. */
  facts: Map<string, string>;
}

export interface RollbackInput extends Question {
  operation: string;
  cause: string;
  message: string;
  attempt: number;
  elapsed: Duration;
  podHealthy: boolean;
  podPhase?: string;
  sinceScheduled?: Duration;
  handedOut: boolean;
  poolMember: boolean;
  gracePeriod: Duration;
  failedPodPolicy: string;
}

export interface Condition {
  name: string;
  status: string;
  reason: string;
  message: string;
  age: Duration;
}

export interface Container {
  name: string;
  init: boolean;
  state: string;
  reason: string;
  ready: boolean;
  restartCount: number;
  image: string;
  imageId: string;
}

export interface Pod {
  uid: string;
  generation: number;
  phase: string;
  node?: string;
  conditions: Condition[];
  annotations: Map<string, string>;
  containers: Container[];
}

export interface SnapshotInput extends Question {
  settled: string;
  proposed: string;
  operation?: string;
  pod: Pod;
}

export interface ScaleInput extends Question {
  replicas: number;
  maxReplicas: number;
  members: { ready: number; starting: number; unschedulable: number; terminating: number; inFlight: number };
  failures: { at: Date; cause: string }[];
  warmUps: { at: Date; took: Duration }[];
  claims: { warm: number; cold: number }[];
  history: Duration;
  previousTarget: number;
  previousTargetAt: Date;
}

/** Made by a hook's functions, such as `rollBack` and `noOpinion`. */
export type Answer<Hook> =
  { tag: "verdict"; hook: Hook; val: object } | { tag: "no-opinion"; val: bigint | undefined };

export interface Reader<T> {
  /** Takes a value of the settings, and the JSON Pointer at which it was found. */
  read(value: unknown, path: string): T;
  optional?: boolean;
}

/** What a reader for each key reads. */
export type Read<Shape> = { [Key in keyof Shape]: Shape[Key] extends Reader<infer T> ? T : never };

export type Shape = Record<string, Reader<unknown>>;

export interface Policy<Settings extends Shape, Input, Hook> {
  /** A reader from settings.js for each key. */
  settings: Settings;
  /** Looks the settings over. Throw a `Finding` to reject them; those returned are warnings. */
  check?(settings: Read<Settings>): { path: string; message: string }[];
  /** Answers one question. On an exception, Berm changes nothing and asks again. */
  decide(settings: Read<Settings>, input: Input): Answer<Hook>;
}
