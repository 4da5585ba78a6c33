// Charts of plain elements, so that their text keeps the page's size and can be read aloud.
import { h, svg } from "../dom.js";
import { count, percent } from "../format.js";
import { t } from "../language.js";

const MOST_TICKS = 8;
const share = (value) => `${(100 * value).toFixed(2)}%`;

export const nothing = (key = "no_data") => h("p.empty", {}, t(key));

export const meter = (filled, classes = "") => h(`.meter${classes}`, {}, h("i", { style: { width: share(Math.min(filled, 1)) } }));

function plot(classes, labels, levels, ...content) {
  const every = Math.ceil(labels.length / MOST_TICKS);
  return h(`.plot${classes}`, {},
    h(".levels", {}, levels.map((level) => h("span", {}, level))),
    h(".area", {}, content),
    h(".ticks", {}, labels.map((label, index) => h("span", {}, index % every ? "" : label))));
}

/** `points` have a `label`, a `title` and a `value` from 0 to 1, or null where there is a gap. */
export function shareChart(points) {
  const least = Math.min(...points.map(({ value }) => value ?? 1));
  const span = [0.02, 0.04, 0.08, 0.2, 0.4, 0.6].find((range) => 1 - range < least) ?? 1;
  const height = (value) => 1 - (1 - value) / span;
  const steps = points.map(({ value }, index) =>
    value == null ? "" : `${points[index - 1]?.value == null ? "M" : "L"}${index + 0.5} ${1 - height(value)}`);
  return plot(".shares", points.map(({ label }) => label), [0, 1, 2, 3, 4].map((step) => `${+(100 - 25 * step * span).toFixed(1)}%`),
    svg("svg", { viewBox: `0 0 ${points.length} 1`, preserveAspectRatio: "none" }, svg("path", { d: steps.join("") })),
    points.map(({ value, title }) => h(".slot", { title }, value != null && h("i.dot", { style: { bottom: share(height(value)) } }))));
}

/** `columns` have a `label`, a `title` and `parts`: pairs of a class name and a count. */
export function stackChart(columns) {
  const most = Math.max(...columns.map(({ parts }) => parts.reduce((sum, [, value]) => sum + value, 0)), 1);
  const power = 10 ** Math.floor(Math.log10(Math.max(most / 4, 1)));
  const step = Math.ceil(most / 4 / power) * power;
  return plot(".stacks", columns.map(({ label }) => label), [4, 3, 2, 1, 0].map((level) => count(level * step)),
    columns.map(({ title, parts }) => h(".slot", { title },
      parts.map(([name, value]) => h(`i.swatch.${name}`, { style: { height: share(value / step / 4) } })))));
}

/** `bars` have a `label`, which may be a link, `found`, `share` and `cumulative_share`. */
export const paretoChart = (bars) => h("table.pareto", {},
  h("thead", {}, h("tr", {}, ["kind", "", "found", "on_panels", "cumulative"].map((key) => h("th", {}, key && t(key))))),
  h("tbody", {}, bars.map((bar) => h("tr", {},
    h("td", {}, bar.label), h("td", {}, meter(bar.share / bars[0].share)),
    [count(bar.found), count(bar.panels), percent(bar.cumulative_share)].map((text) => h("td", {}, text))))));

/** Counts panels, not defects, so that one filthy plate does not hide a mould's steady mark. */
export function heatChart({ columns, rows, cells }) {
  const most = Math.max(...cells.map(({ panels }) => panels));
  const cell = ({ column, row, panels, found }) => h("i", {
    title: t("heat.cell", { panels: count(panels), found: count(found) }),
    class: panels === most && cells.filter((other) => other.panels === most).length <= 3 && "peak",
    style: { "grid-area": `${row + 1} / ${column + 1}`, "--heat": share(panels / most) },
  });
  return h(".heat", {},
    h("span.detail", {}, t("heat.edge")),
    h(".cells", { role: "img", "aria-label": t("heat"), style: { "--columns": columns, "--rows": rows } }, cells.map(cell)),
    h(".ramp", {}, "0", h("i"), t("heat.most", { most: count(most) })));
}
