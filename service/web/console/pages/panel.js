// One panel: its map, its defects, the rules that it broke, and the proof that it was inspected.
import { get } from "../api.js";
import { button, card, facts, fill, h } from "../dom.js";
import { count, partName, stamp } from "../format.js";
import { t } from "../language.js";
import { goldenButton } from "../parts/golden.js";
import { cropView, defectName, plateMap, versionOf } from "../parts/plate.js";
import { labelsOf, labelTag, reasonList, reviewHistory } from "../parts/reasons.js";
import { check, verdictAndDecision } from "../parts/verdicts.js";
import { centre } from "../parts/viewer.js";

const CROPS_AT_ONCE = 12;

function proof({ coverage: c }) {
  const of = (done, all) => check(done > 0 && done === all, t("of", { done: count(done), all: count(all) }));
  return facts([
    [t("coverage.rows"), of(c.rows, c.rows_expected)],
    [t("coverage.tiles"), of(c.tiles, c.tiles_expected)],
    [t("coverage.to_detector"), count(c.tiles_to_detector)],
    [t("coverage.overflowed"), check(!c.tiles_overflowed, count(c.tiles_overflowed))],
    [t("coverage.healthy"), check(c.healthy, t(c.healthy ? "yes" : "no"))],
  ]);
}

function provenance({ provenance: p, ...panel }, version) {
  const hashed = (name, hash) => [name, " ", h("code", { title: hash }, hash.slice(0, 12))];
  const simulated = ["camera", "model"].filter((what) => p[`simulated_${what}`]);
  return facts([
    [t("time"), `${stamp(panel.started_at)} · ${panel.seconds.toFixed(2)} s`],
    panel.lot && [t("lot"), panel.lot],
    [t("origin"), `${t(`origin.${panel.origin}`)} · ${t("panel.numbered", panel)} · ${t("panel.attempt", panel)}`],
    [t("recipe"), hashed(version ? `${p.recipe} v${version.version}` : p.recipe, p.recipe_sha256)],
    [t("model"), hashed(p.model, p.model_sha256)],
    [t("backend"), `${p.backend} · ${t(p.dense ? "dense" : "screened")}`],
    simulated.length > 0 && [t("simulated"), simulated.map((what) => t(`simulated.${what}`)).join(" ")],
  ]);
}

export default async function panelPage(root, { id, signal }) {
  const [panel, review, version] = await Promise.all([
    get(`panels/${id}`, {}, signal), get(`panels/${id}/review`, {}, signal), versionOf({ id }, signal),
  ]);
  const [recipe, labels, crops] = [version?.recipe, labelsOf(review), h(".crops")];
  const map = plateMap(panel, recipe, { signal, zooms: true, onPick: pick });

  function pick(index) {
    while (crops.children.length <= index) moreCrops();
    [...crops.children].forEach((figure, other) => figure.classList.toggle("picked", other === index));
    crops.children[index].scrollIntoView({ block: "nearest" });
    map.pick(index, true);
  }

  function figure(defect, index) {
    const steps = recipe && [recipe.mm_per_px.across, recipe.mm_per_px.along];
    const [x, y] = centre(defect.box_xyxy).map((px, axis) => steps && ((px - panel.coverage.region_xyxy[axis]) * steps[axis]).toFixed(1));
    return h("figure", { tabindex: 0, onclick: () => pick(index), onkeydown: ({ key }) => key === "Enter" && pick(index) },
      cropView(panel, index, recipe, { signal }),
      h("figcaption", {}, h("span.number", {}, index + 1), defectName(defect), labelTag(labels.get(index)),
        h("span.detail", {}, [t("score", { score: defect.score.toFixed(2) }), steps && `x ${x}, y ${y} mm`].filter(Boolean).join(" · "))));
  }

  const more = button(t("search.more"), moreCrops);
  function moreCrops() {
    const from = crops.children.length;
    crops.append(...panel.defects.slice(from, from + CROPS_AT_ONCE).map((defect, index) => figure(defect, from + index)));
    more.hidden = crops.children.length === panel.defects.length;
  }

  moreCrops();
  root.classList.replace("panels", "panel");
  fill(root,
    h(".title", {}, verdictAndDecision({ verdict: panel.verdict, decision: review.decisions.at(-1)?.verdict }),
      h("h1", {}, partName(panel)), h(".spacer"),
      panel.part_id && h("a.button", { href: `#/panels?part_id=${encodeURIComponent(panel.part_id)}` }, t("panel.passes")),
      goldenButton(panel),
      h("a.button.primary", { href: `#/review/${id}` }, t("panel.review"))),
    card(".map", null, map.element),
    h(".column", {},
      card("", t("reason"), reasonList(panel)),
      panel.defects.length > 0 && card("", t("panel.defects", { count: count(panel.defects.length) }), crops, more)),
    h(".column", {},
      card("", t("coverage"), proof(panel)),
      card("", t("panel.record"), provenance(panel, version)),
      card("", t("review.history"), reviewHistory(review))));
}
