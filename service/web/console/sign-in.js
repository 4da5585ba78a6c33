// Asks for a name and the station's token, which every change needs.
import { request, session } from "./api.js";
import { field, h, modal } from "./dom.js";
import { t } from "./language.js";

const changed = () => dispatchEvent(new Event("session"));

export function signOut() {
  sessionStorage.clear();
  changed();
}

/** Resolves to whether someone is signed in, after asking if nobody is. */
export function signedIn() {
  if (session.token) return Promise.resolve(true);
  const complaint = h("p.complaint", { role: "alert" });
  async function check({ author, token }) {
    try {
      await request("access", {}, { token: encodeURI(token.trim()) === token.trim() ? token.trim() : "?" });
    } catch (error) {
      complaint.textContent = t(error.status === 401 ? "sign.wrong" : "link.lost");
      return;
    }
    sessionStorage.setItem("token", token.trim());
    sessionStorage.setItem("author", author.trim());
    dialog.close();
    changed();
  }
  const dialog = modal(t("sign.in"), check, [
    h("p.muted", {}, t("sign.why")),
    field(t("sign.name"), h("input", { name: "author", required: true, maxlength: 100, pattern: ".*\\S.*" })),
    field(t("sign.token"), h("input", { name: "token", type: "password", required: true, autocomplete: "off" })),
    complaint,
  ], [t("cancel"), t("sign.in")]);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(Boolean(session.token))));
}
