// Gives each cause a number of retries, with a pause that doubles, and then gives up.
//
// Berm counts attempts, not causes, and a plugin remembers nothing. So the present cause picks the
// budget, and retries that earlier causes used count against it.

import { noOpinion, policy, retry, rollBack } from "./.berm/rollback.js";
import { count, duration, Finding, map, optional, record } from "./.berm/settings.js";

const budget = record({ retries: count, after: optional(duration, 0) });

export const rollback = policy({
  settings: {
    budgets: map(budget),
    pause: optional(duration, 5_000),
    maxPause: optional(duration, 300_000),
  },

  check({ budgets }) {
    if (budgets.get("Starting")?.after === 0) {
      throw new Finding("/budgets/Starting", "without `after`, this would end every ordinary start-up");
    }
    return budgets.size === 0 ? [{ path: "/budgets", message: "no cause has a budget" }] : [];
  },

  decide({ budgets, pause, maxPause }, { cause, attempt, elapsed, subject }) {
    const budget = budgets.get(cause);
    if (!budget) return noOpinion();
    if (elapsed < budget.after) return noOpinion(budget.after - elapsed);
    if (attempt > budget.retries) {
      console.warn(`${subject.namespace}/${subject.name} has used its retries`);
      return rollBack(`${cause} has no retries left`);
    }
    const delay = Math.min(pause * 2 ** (attempt - 1), maxPause);
    return retry(delay, `${cause}: retry ${attempt} of ${budget.retries}`);
  },
});
