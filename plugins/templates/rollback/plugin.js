// Gives up on a sandbox whose image cannot be pulled.

import { noOpinion, policy, rollBack, wait } from "./.berm/rollback.js";
import { duration } from "./.berm/settings.js";

export const rollback = policy({
  settings: { limit: duration },

  decide({ limit }, input) {
    if (input.cause !== "ImagePullBackOff") return noOpinion();
    if (input.elapsed < limit) return wait(limit - input.elapsed, "the registry may recover");
    console.log("giving up on", input.subject.name);
    return rollBack("the image cannot be pulled");
  },
});
