declare module "berm:policy/log@1.0.0" {
  export function log(level: "debug" | "info" | "warn" | "error", message: string): void;
}

/** Writes to the controller's log. */
declare var console: Record<"debug" | "log" | "info" | "warn" | "error", (...values: unknown[]) => void>;
