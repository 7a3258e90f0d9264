// What a plugin is given and may answer. The files in wit/ describe each field.

export type { AdmitInput, Candidate, Terms } from "./admit.js";
export type { Activity, LifetimeInput, Port } from "./lifetime.js";
export type { RollbackInput } from "./rollback.js";
export type { ScaleInput } from "./scale.js";
export type { Condition, Container, Pod, SnapshotInput } from "./snapshot.js";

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

export interface ContainerFacts {
  name: string;
  restartCount: number;
  /** Its exit code if it has ended, or else that of its previous run. */
  lastExitCode?: number;
  /** The reason of that exit, such as `OOMKilled`. */
  lastReason?: string;
  /** In bytes. */
  memoryLimit?: number;
}

/** Further inputs, as names and JSON text. Each is also a property, with its value decoded. */
export interface Facts extends Map<string, string> {
  /** For `rollback` and `snapshot`: the reason of the pod's condition `DisruptionTarget`. */
  readonly disruption?: string;
  /** For `rollback` and `snapshot`: the name of the pod's node. */
  readonly node?: string;
  /** For `rollback` and `snapshot`: those labels of that node which `--node-labels` names. */
  readonly nodeLabels: Map<string, string>;
  /** For `rollback` and `snapshot`: the containers that the node reports on, init containers first. */
  readonly containers: ContainerFacts[];
  /** For `rollback` and `snapshot`, once a claim has a Sandbox. */
  readonly launch?: "warm" | "cold";
  /** For `scale`: the pool's claims that have yet to be served. */
  readonly waitingClaims: number;
  /** For `scale`: the members that the API server refuses a pod, a volume or a Service. */
  readonly refusedMembers: number;
  /** For `scale`, in a gradual pool. */
  readonly rollout?: "Complete" | "Canary" | "Replacing" | "RolledBack";
  /** True if Berm left out some labels, annotations or other text, since there was too much. */
  readonly truncated?: boolean;
}

/** What every hook's input has. */
export interface Question {
  now: Date;
  subject: Subject;
  facts: Facts;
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
  /** Checks the settings. Throw a `Finding` to reject them; those returned are warnings. */
  check?(settings: Read<Settings>): { path: string; message: string }[];
  /** Answers one question. On an exception, Berm changes nothing and asks again. */
  decide(settings: Read<Settings>, input: Input): Answer<Hook>;
}
