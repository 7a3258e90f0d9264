// Puts a sandbox to sleep once it has had no traffic for a while.

import { idleFor, keep, noOpinion, policy, suspend } from "./.berm/lifetime.js";
import { duration } from "./.berm/settings.js";

export const lifetime = policy({
  settings: { suspendAfter: duration },

  decide({ suspendAfter }, input) {
    // It counts at most from when the sandbox turned ready, so one that wakes stays awake.
    const idle = idleFor(input);
    if (idle === undefined) return noOpinion(suspendAfter);
    if (idle < suspendAfter) return keep(suspendAfter - idle, "it may be in use");
    return suspend("nobody uses it");
  },
});
