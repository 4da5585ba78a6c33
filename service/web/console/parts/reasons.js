// Why a panel has its verdict, and what reviewers have said of it.
import { h } from "../dom.js";
import { stamp } from "../format.js";
import { t } from "../language.js";
import { reasonsOf } from "../phrases.js";
import { badge } from "./verdicts.js";

export function reasonList(panel, most) {
  const item = ({ text, advice, detail, defects = [] }) => h("li", {},
    defects.map((index) => h("span.number", {}, index + 1)), text,
    advice && h("span.advice", {}, advice), detail && h("span.detail", {}, detail));
  const reasons = reasonsOf(panel);
  const rest = reasons.length - (most ?? Infinity);
  return h("ul.reasons", {},
    reasons.length ? reasons.slice(0, most).map(item) : h("li", {}, t("ground.none")),
    rest > 0 && h("li.muted", {}, t("more_reasons")));
}

/** Each defect's last mark, by its index. */
export const labelsOf = (review) => new Map(review.marks.map(({ defect, label }) => [defect, label]));

export const labelTag = (label) => label && h(`span.tag.${label}`, {}, t(`label.${label}`));

/** Newest first. */
export function reviewHistory({ marks, decisions }) {
  const entries = [
    ...marks.map((mark) => [mark, [h("span.number", {}, mark.defect + 1), labelTag(mark.label)]]),
    ...decisions.map((decision) => [decision, [badge(decision.verdict), h("span", {}, decision.reason)]]),
  ].sort(([a], [b]) => Date.parse(a.at) - Date.parse(b.at)).reverse();
  if (!entries.length) return h("p.muted", {}, t("review.none"));
  return h("ul.history", {}, entries.map(([{ author, at }, what]) =>
    h("li", {}, h("div", {}, what), h("span.detail", {}, `${author} · ${stamp(at)}`))));
}
