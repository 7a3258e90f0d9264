// Keeps `spare` sandboxes beyond `spec.replicas`, and one more for each claim in the last `window`.

import { claimsWithin, noOpinion, policy, scaleTo } from "./.berm/scale.js";
import { count, duration } from "./.berm/settings.js";

export const scale = policy({
  settings: { spare: count, window: duration },

  decide({ spare, window }, pool) {
    // The default backs off while members fail.
    if (pool.failures.length > 0) return noOpinion(60_000);
    const recent = claimsWithin(pool, window);
    // No count changes when a claim leaves the window, so ask to be woken.
    const askAgain = recent > 0 ? 10_000 : undefined;
    const reason = `${spare} spare, ${recent} for recent claims`;
    return scaleTo(pool.replicas + spare + recent, reason, { askAgain });
  },
});
