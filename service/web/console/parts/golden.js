// Golden plates: registering a stored panel as one, and checking them.
import { post, request } from "../api.js";
import { change, confirmed } from "../attempts.js";
import { button, field, h } from "../dom.js";
import { size, stamp } from "../format.js";
import { kindName, t } from "../language.js";
import { link } from "../link.js";
import { check } from "./verdicts.js";

const EXPECTED = { OK: "good", NG: "bad" };
const EARLIER = 5;

export function goldenButton(panel) {
  const expect = panel.origin === "line" && EXPECTED[panel.verdict];
  const ask = () => confirmed(t("golden.register"), [
    h("p.muted", {}, t(`golden.about_${expect}`)),
    field(t("form.name"), h("input", { name: "name", required: true, maxlength: 64, pattern: "[\\p{L}\\p{N} ._\\-]+", autocomplete: "off" })),
  ], async ({ name }) => {
    await post("golden", { name, expect, panel_id: panel.id });
    location.hash = "#/proof";
  });
  return expect && button(t("golden.register"), ask);
}

const outcome = ({ passed, at, panel_id }) => h(".title", {},
  check(passed, t(passed ? "golden.passed" : "golden.failed")),
  panel_id ? h("a.detail", { href: `#/panels/${panel_id}` }, stamp(at)) : h("span.detail", {}, stamp(at)));

function plate({ name, expect, recipe, panel_id, defects, checks: [last, ...earlier] }, armed, changed) {
  const send = (method, step = "") => async () => {
    await request(`golden/${encodeURIComponent(name)}${step}`, {}, { method });
    await changed();
  };
  const known = (defect, index) => {
    const text = `${kindName(defect.kind)} ${size(defect)} · x ${defect.x_mm.toFixed(1)}, y ${defect.y_mm.toFixed(1)} mm`;
    return h("p.detail", {}, last ? check(last.found[index], text) : text);
  };
  return h("li", {},
    h(".title", {}, h("a.part-id.lead", { href: `#/panels/${panel_id}` }, name), h("span.tag", {}, t(`golden.${expect}`)), h("span.detail", {}, recipe)),
    last ? [outcome(last), last.reasons.map((reason) => h("p.detail", {}, reason))] : h("p.muted", {}, t("golden.never")),
    defects.map(known),
    earlier.length > 0 && h("details", {}, h("summary.detail", {}, t("golden.earlier")), earlier.slice(0, EARLIER).map(outcome)),
    h(".actions", {},
      button(t("remove"), () => confirmed(t("remove"), h("p", {}, t("golden.remove", { name })), send("DELETE")), ".quiet"),
      armed === name
        ? button(t("golden.cancel"), () => change(send("DELETE", "/check")))
        : button(t("golden.check"), () => change(send("POST", "/check")), ".primary", { disabled: !link.state?.camera })));
}

export const goldenList = ({ plates, armed }, changed) =>
  plates.length ? h("ul.history", {}, plates.map((each) => plate(each, armed, changed))) : h("p.muted", {}, t("golden.none"));
