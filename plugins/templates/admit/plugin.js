// Lets each namespace hold only so many sandboxes, and refuses a claim that queues for too long.

import { noOpinion, policy, refuse, serve } from "./.berm/admit.js";
import { count, duration } from "./.berm/settings.js";

export const admit = policy({
  settings: { maxClaims: count, maxWait: duration },

  decide({ maxClaims, maxWait }, { lostSandbox, queued, waited }) {
    if (lostSandbox) return noOpinion();
    if (queued && waited >= maxWait) return refuse("no place came free in time");
    // Berm does the counting, and queues the claim while the namespace is full.
    const terms = { limit: { maxClaims }, askAgain: maxWait - waited };
    return serve(`a namespace may hold ${maxClaims} sandboxes`, terms);
  },
});
