// Runs what a person asked for, and says so if it fails.
import { button, h, modal } from "./dom.js";
import { knows, t } from "./language.js";
import { signedIn, signOut } from "./sign-in.js";

export function failure(error) {
  if (!error.status) console.error(error);
  const key = error.status ? `refused.${error.status}` : "refused.silent";
  return h(".failure", { role: "alert" }, h("strong", {}, t(knows(key) ? key : "refused.400")), h("span.detail", {}, error.message));
}

export const dismiss = () => document.querySelector(".toast")?.remove();

export async function attempt(work) {
  dismiss();
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.status === 401) signOut();
    document.body.append(h(".toast", {}, failure(error), button(t("close"), dismiss)));
  }
}

/** For a change, which needs someone to be signed in. */
export const change = (work) => attempt(async () => (await signedIn()) && work());

/** For a change that asks first. `work` gets the values of the `fields`. */
export const confirmed = (title, fields, work) => change(() => {
  const dialog = modal(title, (values) => (dialog.close(), change(() => work(values))), fields, [t("cancel"), t("confirm")]);
});

/** A click handler whose button stays disabled until the work is done. */
export const busy = (run, work) => async ({ currentTarget: control }) => {
  control.disabled = true;
  await run(work);
  control.disabled = false;
};

/** Makes `work` safe to call in bursts: it never overlaps itself, and always runs after the last call. */
export function coalesced(work) {
  let running = false;
  let due = false;
  return async () => {
    due = true;
    if (running) return;
    running = true;
    try {
      while (due) {
        due = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
