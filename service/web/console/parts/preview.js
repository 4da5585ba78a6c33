// What a draft recipe would have done to stored panels.
import { h, row, table } from "../dom.js";
import { count, partName, percent } from "../format.js";
import { t } from "../language.js";
import { ofGround } from "../phrases.js";
import { badge, icon } from "./verdicts.js";

function change({ before, after, panels, reviewed_bad: bad, reviewed_good: good, flips }) {
  const escapes = after === "OK" && bad > 0;
  const flip = (each) => row(
    h("a.part-id", { href: `#/panels/${each.id}` }, partName(each)),
    [each.reviewed && h(`span.tag.${each.reviewed === "bad" ? "real" : "false"}`, {}, t(`reviewed.${each.reviewed}`)),
      each.unknowns.length > 0 && h("span.tag", { title: each.unknowns.map((key) => t(`unknown.${key}`)).join("\n") }, t("preview.uncertain"))],
    each.ground && ofGround(each.ground).text);
  return h(`details.change${escapes ? ".escapes" : ""}`, { open: escapes },
    h("summary", {}, badge(before), "→", badge(after),
      h("span", {}, t("preview.become", { panels: count(panels), after: t(`verdict.${after}`), bad: count(bad), good: count(good) }))),
    h(".scroll", {}, table([t("part"), "", t(after === "OK" ? "preview.dropped" : "reason")], flips.map(flip))),
    flips.length < panels && h("p.detail", {}, t("preview.listed", { listed: flips.length })));
}

export function previewOf({ panels, before, after, changes, unknowns, left_out: leftOut }) {
  const flipped = changes.reduce((sum, each) => sum + each.panels, 0);
  const caveats = (counts, key) => Object.entries(counts).map(([cause, number]) =>
    h("p.caveat", {}, icon("REVIEW"), t(key, { panels: count(number), cause: t(`unknown.${cause}`) })));
  return h(".stack", { id: "preview" },
    h("p.lead", {}, panels ? t("preview.flips", { flipped: count(flipped), panels: count(panels) }) : t("preview.nothing")),
    panels > 0 && h("p.muted", {}, t("preview.share", { before: percent(before.OK / panels), after: percent(after.OK / panels) })),
    changes.map(change), caveats(unknowns, "preview.unknown"), caveats(leftOut, "preview.left_out"));
}
