// The station's proof that it still sees: painted probes, the screen's audit, and golden plates.
import { get, post } from "../api.js";
import { coalesced, confirmed } from "../attempts.js";
import { button, card, facts, fill, h, row, table } from "../dom.js";
import { count, mm, percent, stamp } from "../format.js";
import { kindName, knows, t } from "../language.js";
import { link } from "../link.js";
import { meter, nothing, shareChart } from "../parts/charts.js";
import { goldenList } from "../parts/golden.js";
import { icon } from "../parts/verdicts.js";

const SIGNS = { watching: "OK", dropped: "NG", screened: "OK", dense: "OK", forced_dense: "REVIEW", withheld: "NG" };
const BUCKETS = 144; // A day of them.
const FEW_BUCKETS = 3;

const distinct = (items, key) => [...new Set(items.map((item) => item[key]))];
const ascending = (a, b) => a - b;

function state(group, code, values) {
  const [text, about] = knows(`${group}.${code}`) ? t(`${group}.${code}`, values).split(" | ") : [code];
  const sign = SIGNS[code] ?? "REVIEW";
  return [h(`p.state.${sign}`, {}, icon(sign), text), h("p.muted", {}, about)];
}

/** The share that was found, by size and contrast. */
function matrix(cells) {
  const contrasts = distinct(cells, "contrast").sort(ascending);
  const cell = (found) => {
    if (!found?.painted) return "–";
    const share = found.found / found.painted;
    return h(".share", { style: { "--share": `${100 * share}%` } },
      h("b", {}, `${Math.floor(100 * share)}%`), h("span", {}, `${found.found}/${found.painted}`),
      found.usual_share != null && h("span", {}, t("probes.usually", { share: `${Math.floor(100 * found.usual_share)}%` })));
  };
  const line = (times) => {
    const own = cells.filter((each) => each.times_limit === times);
    return row([`${mm(own[0].length_mm)} × ${mm(own[0].width_mm)} mm`, h("p.detail", {}, t("probes.times", { times: +times.toFixed(2) }))],
      ...contrasts.map((contrast) => cell(own.find((each) => each.contrast === contrast))));
  };
  return h(".matrix", {}, h("h3", {}, kindName(cells[0].kind)),
    table([t("probes.axes"), ...contrasts.map((each) => `${Math.round(100 * each)}%`)], distinct(cells, "times_limit").sort(ascending).map(line)));
}

/** By the ten minutes; by the plate until there are a few of those. */
function overTime({ history, recent }) {
  const byPlate = history.length < FEW_BUCKETS;
  const points = (byPlate ? recent : history.slice(-BUCKETS)).map(({ at, painted, found }) =>
    ({ label: stamp(at).slice(11, byPlate ? 19 : 16), title: `${stamp(at)}\n${found}/${painted}`, value: painted ? found / painted : null }));
  return points.length ? shareChart(points) : nothing("probes.none");
}

export default async function proofPage(root, { signal }) {
  const places = Object.fromEntries(["sensitivity", "audit", "timeline", "cells", "golden"].map((name) => [name, card(`.${name}`)]));
  const shown = {};
  /** Only if its data has changed, so that no button moves under a finger. */
  function draw(name, title, data, content) {
    if (shown[name] !== (shown[name] = JSON.stringify(data))) fill(places[name], h("h2", {}, title), content());
  }
  const clearing = (what) => button(t(`clear.${what}`), () => confirmed(t(`clear.${what}`), h("p", {}, t(`clear.about_${what}`)), async () => {
    await post("proof/clear", { what });
    await refresh();
  }));

  function sensitivity({ state: code, detail, evidence, blur_px, usual_share, ...values }) {
    const watched = code === "watching" || code === "dropped";
    return [
      state("probes", code, values),
      code === "unsuited" && h("p.detail", {}, detail),
      code === "learning" && meter(values.learned_plates / values.plates_to_learn),
      watched && [
        facts([
          [t("probes.evidence"), meter(evidence, evidence > 0.5 ? ".high" : "")],
          [t("probes.usual"), percent(usual_share)],
          blur_px != null && [t("probes.blur"), `${blur_px.toFixed(2)} px`],
        ]),
        h(".actions", {}, code === "dropped" && clearing("sensitivity"), clearing("baseline")),
      ],
    ];
  }

  const audit = ({ mode, audited_tiles, miss }) => [
    state("audit", mode),
    facts([
      [t("audit.tiles"), count(audited_tiles)],
      miss && [t("audit.miss"), [h("a", { href: `#/panels/${miss.panel_id}` }, miss.part_id ?? t("panel.numbered", { id: miss.panel_id })),
        h("p.detail", {}, `${kindName(miss.kind)} · ${t("score", { score: miss.score.toFixed(2) })} · x ${miss.box_xyxy[0]}, y ${miss.box_xyxy[1]} px · ${stamp(miss.at)}`)]],
    ]),
    miss && h(".actions", {}, clearing("screen")),
  ];

  const refresh = coalesced(async () => {
    const [{ cells, history, recent, screen, ...summary }, golden] = await Promise.all([get("proof", {}, signal), get("golden", {}, signal)]);
    const kinds = distinct(cells, "kind").map((kind) => cells.filter((cell) => cell.kind === kind));
    draw("sensitivity", t("probes"), summary, () => sensitivity(summary));
    draw("audit", t("audit"), screen, () => audit(screen));
    draw("timeline", t("probes.over_time"), [history, recent], () => overTime({ history, recent }));
    draw("cells", t("probes.cells"), cells, () => (kinds.length ? h(".scroll.stack", {}, kinds.map(matrix)) : nothing("probes.none")));
    draw("golden", t("golden"), golden, () => h(".scroll", {}, goldenList(golden, refresh)));
  });

  await refresh();
  link.on("station", () => refresh().catch(() => {}), signal);
  fill(root, Object.values(places));
}
