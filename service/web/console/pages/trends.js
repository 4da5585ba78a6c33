// Yield, the Pareto, and where on the plate defects fall.
import { get, query } from "../api.js";
import { card, field, fill, form, h, select } from "../dom.js";
import { count, percent, stamp } from "../format.js";
import { kindName, t } from "../language.js";
import { link } from "../link.js";
import { heatChart, nothing, paretoChart, shareChart, stackChart } from "../parts/charts.js";
import { VERDICTS } from "../parts/verdicts.js";

const HOUR_MS = 3_600_000;
const RANGES = { "8h": [8, "hour"], "24h": [24, "hour"], "7d": [168, "shift"], "30d": [720, "day"] };
const NOT_OK = VERDICTS.slice(1);

export default async function trends(root, { filters, signal }) {
  const range = Object.hasOwn(RANGES, filters.range) ? filters.range : "24h";
  const [hours, by] = RANGES[range];
  const { lot, kind, recipe, origin = link.state.camera ? "line" : "upload" } = filters;
  const since = new Date((Math.floor(link.now() / HOUR_MS) - hours + 1) * HOUR_MS).toISOString();
  const scope = { since, lot, origin };
  const [report, pareto, heat, recipes] = await Promise.all([
    get("yield", { ...scope, by }, signal), get("pareto", scope, signal),
    get("heat-map", { ...scope, kind, recipe }, signal), get("recipes", {}, signal),
  ]);
  const go = (given) => (location.hash = `#/trends?${query({ ...filters, ...given })}`);
  const choice = (name, options, chosen) => select({ name, onchange: ({ target }) => go({ [name]: target.value }) }, options, chosen);
  const { total, items } = report;
  const label = (item) => (by === "hour" ? item.name.slice(11, 16) : item.name.slice(5, 10));
  const title = (item) => [item.name, `${t("yield")} ${percent(item.first_pass_yield)}`,
    ...VERDICTS.map((verdict) => `${t(`verdict.${verdict}`)} ${count(item.verdicts[verdict])}`)].join("\n");
  const figure = (name, value) => card("", name, h("p.figure", {}, value));
  const found = (bar) => `#/panels?${query({ kind: bar.kind, lot, origin, since: stamp(since).slice(0, 16).replace(" ", "T") })}`;

  fill(root,
    form(".filters", go,
      field(t("trends.range"), choice("range", Object.keys(RANGES).map((key) => [key, t(`range.${key}`)]), range)),
      field(t("origin"), choice("origin", ["line", "upload"].map((key) => [key, t(`origin.${key}`)]), origin)),
      field(t("lot"), h("input", { name: "lot", type: "search", value: lot })), h("button", {}, t("apply"))),
    h(".figures", {},
      figure(t("yield"), percent(total.first_pass_yield)), figure(t("parts"), count(total.parts)),
      NOT_OK.map((verdict) => figure(t(`verdict.${verdict}`), count(total.verdicts[verdict]))),
      figure(t("rescans"), count(Object.values(total.rescans).reduce((a, b) => a + b)))),
    card(".yield", t(`trends.by_${by}`), total.parts
      ? shareChart(items.map((item) => ({ label: label(item), title: title(item), value: item.first_pass_yield }))) : nothing()),
    card(".losses", [t("trends.losses"), h("span.legend", {}, NOT_OK.map((verdict) => [h(`i.swatch.${verdict}`), t(`verdict.${verdict}`)]))],
      total.parts ? stackChart(items.map((item) =>
        ({ label: label(item), title: title(item), parts: NOT_OK.map((verdict) => [verdict, item.verdicts[verdict]]) }))) : nothing()),
    card(".kinds", t("trends.pareto"), pareto.items.length
      ? h(".scroll", {}, paretoChart(pareto.items.map((bar) => ({ ...bar, label: h("a", { href: found(bar) }, kindName(bar.kind)) })))) : nothing()),
    card(".places", t("heat"),
      h(".filters", {},
        field(t("kind"), choice("kind", [["", t("all")], ...pareto.items.map((bar) => [bar.kind, kindName(bar.kind)])], kind)),
        field(t("recipe"), choice("recipe", [["", t("all")], ...recipes.items.map(({ recipe: { name } }) => [name, name])], recipe))),
      heat.cells.length ? heatChart(heat) : nothing()));
}
