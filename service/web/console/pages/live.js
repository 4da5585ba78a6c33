// The line's screen: the last verdict, readable from across the aisle.
import { get } from "../api.js";
import { coalesced } from "../attempts.js";
import { card, fill, h, row, table } from "../dom.js";
import { ago, clock, count, partName, percent, size } from "../format.js";
import { knows, t } from "../language.js";
import { link } from "../link.js";
import { meter } from "../parts/charts.js";
import { cropView, plateMap, recipeOf } from "../parts/plate.js";
import { reasonList } from "../parts/reasons.js";
import { badge, icon, verdictCounts } from "../parts/verdicts.js";
import { ofNotice } from "../phrases.js";

const RECENT = 30;
const CROPS = 3;
const OLD_S = 60;
const PICTURE_TRIES = 20;

const headline = (sign, word) => h(".headline", {}, sign && icon(sign), h("span", { id: "verdict" }, word));
const noVerdict = (sign, key, text) => h("section.hero.blank", { role: "status" }, headline(sign, t(key)), h("p.why", {}, text));

export default async function live(root, { signal }) {
  if (!link.state) return fill(root, noVerdict("ERROR", "link.none", t("link.no_verdict")));
  // An upload's OK must never pass for the verdict of the plate on the line.
  const origin = link.state.camera ? "line" : "upload";
  const origins = link.state.camera ? [origin, "golden"] : [origin];
  const [hero, cycle, shift] = [h(".hero-place"), card(".cycle"), card(".shift")];
  const [crops, map, recent] = [h(".crops"), card(".map"), card(".recent")];
  let panel;
  let drawn;
  let pictures = new AbortController();
  signal.addEventListener("abort", () => pictures.abort());

  function drawHero() {
    if (!link.state) return;
    const problem = link.state.notices.find(({ blocks }) => blocks);
    const age = panel && (link.now() - Date.parse(panel.finished_at)) / 1000;
    const old = age > Math.max(OLD_S, 2 * link.state.budget_s);
    const now = JSON.stringify([problem, panel?.id, old && ago(age)]);
    if (now === drawn) return;
    drawn = now;
    if (problem) return fill(hero, noVerdict("ERROR", "not_ready", ofNotice(problem).text));
    if (!panel) return fill(hero, noVerdict(null, "live.waiting", t("live.no_panel")));
    fill(hero, h(`section.hero.${old ? "old" : panel.verdict}`, { role: "status" },
      old && h("p.age", {}, t("live.old", { ago: ago(age) })),
      headline(panel.verdict, t(`verdict.${panel.verdict}`)),
      h(".part", {},
        h("a", { id: "part", href: `#/panels/${panel.id}` }, partName(panel)),
        h("span", {}, [panel.origin !== "line" && t(`origin.${panel.origin}`), panel.lot, clock(panel.started_at)].filter(Boolean).join(" · "))),
      reasonList(panel, 2)));
  }

  function drawCycle() {
    const budget = link.state.budget_s;
    const used = panel ? panel.seconds / budget : 0;
    fill(cycle, h("h2", {}, t("live.cycle")),
      h("p.figure", {}, panel ? `${panel.seconds.toFixed(2)} s` : "–"),
      meter(used, used > 0.8 ? ".high" : ""),
      h("p.muted", {}, t("live.budget", { share: Math.round(100 * used), budget })));
  }

  const drawPictures = coalesced(async () => {
    const shown = panel;
    const recipe = await recipeOf(shown, signal).catch(() => null);
    if (shown !== panel || signal.aborted) return;
    const options = { signal: pictures.signal, tries: PICTURE_TRIES };
    const { recipe: name, model } = shown.provenance;
    fill(map, plateMap(shown, recipe, options).element, h("p.detail", {}, t("live.judged_by", { name, model })));
    fill(crops, shown.defects.slice(0, CROPS).map((defect, index) => h("figure", {},
      cropView(shown, index, recipe, options), h("figcaption", {}, h("span.number", {}, index + 1), size(defect)))));
  });

  function take(newer) {
    if (!origins.includes(newer.origin) || newer.id <= panel?.id) return;
    panel = newer;
    pictures.abort();
    pictures = new AbortController();
    fill(map);
    fill(crops);
    drawHero();
    drawCycle();
    drawPictures();
  }

  const drawLists = coalesced(async () => {
    const [{ items }, shifts] = await Promise.all([
      get("summaries", { origin, limit: RECENT }, signal),
      get("yield", { origin, by: "shift" }, signal),
    ]);
    const { name, first_pass_yield: share, parts, verdicts } = shifts.items.at(-1);
    const own = name.slice(11);
    fill(shift, h("h2", {}, t("live.yield", { shift: knows(`shift.${own}`) ? t(`shift.${own}`) : own })),
      h("p.figure", {}, percent(share), h("small", {}, t("live.parts", { parts: count(parts) }))), verdictCounts(verdicts));
    fill(recent, h("h2", {}, t("live.recent")), h(".scroll", {}, table([t("time"), t("part"), t("verdict")],
      items.map((item) => row(clock(item.started_at), h("a.part-id", { href: `#/panels/${item.id}`, title: partName(item) }, h("bdi", {}, partName(item))), badge(item.verdict))))));
  });
  const refreshLists = () => drawLists().catch(() => [shift, recent].forEach((place) => fill(place)));

  link.on("station", drawHero, signal);
  link.on("gap", link.restart, signal);
  link.on("panel", (newer) => (take(newer), refreshLists()), signal);
  const shiftChange = setInterval(refreshLists, 30_000);
  signal.addEventListener("abort", () => clearInterval(shiftChange));
  const [, ...newest] = await Promise.all([refreshLists(), ...origins.map((each) => get("panels", { origin: each, limit: 1 }, signal))]);
  newest.flatMap(({ items }) => items).forEach(take);
  drawHero();
  drawCycle();
  fill(root, h(".main", {}, hero, h(".figures", {}, cycle, shift)), h(".pictures", {}, map, crops), recent);
}
