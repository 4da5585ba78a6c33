// Finds panels by part, lot, time and verdict.
import { download, get, query } from "../api.js";
import { attempt, busy } from "../attempts.js";
import { button, card, field, fill, form, h, row, select, table } from "../dom.js";
import { moment, partName, stamp } from "../format.js";
import { t } from "../language.js";
import { nothing } from "../parts/charts.js";
import { verdictAndDecision, VERDICTS } from "../parts/verdicts.js";
import { reasonOfSummary } from "../phrases.js";

const line = (panel) => row(
  stamp(panel.started_at),
  [
    h("a.part-id", { href: `#/panels/${panel.id}` }, partName(panel)),
    panel.attempt > 1 && h("span.tag", {}, t("panel.attempt", panel)),
    panel.origin !== "line" && h("span.tag", {}, t(`origin.${panel.origin}`)),
  ],
  panel.lot, verdictAndDecision(panel), h("span.reason", {}, reasonOfSummary(panel)),
  panel.defect_count + panel.anomaly_count, panel.seconds.toFixed(2));

export default async function search(root, { filters, signal }) {
  const { part_id, lot, verdict, origin, kind, since, until } = filters;
  const wanted = { part_id, lot, verdict, origin, kind, since: since && moment(since), until: until && moment(until) };
  const input = (name, type = "search") => h("input", { name, type, value: filters[name] });
  const choice = (name, values) => select({ name }, [["", t("any")], ...values.map((v) => [v, t(`${name}.${v}`)])], filters[name]);
  const go = (given) => {
    const hash = `#/panels?${query({ ...given, part_id: given.part_id.trim(), lot: given.lot.trim() })}`;
    if (hash === location.hash) dispatchEvent(new Event("hashchange"));
    location.hash = hash;
  };
  const results = table(["time", "part", "lot", "verdict", "reason", "found", "seconds"].map((key) => t(key)), []);
  const foot = h(".actions");

  async function more(cursor) {
    const { items, next } = await get("summaries", { ...wanted, cursor }, signal);
    results.tBodies[0].append(...items.map(line));
    fill(foot, !cursor && !items.length && nothing("search.none"), next && button(t("search.more"), busy(attempt, () => more(next))));
  }

  await more();
  const sheet = (name) => button(t(`search.${name}`), busy(attempt, () => download(`export/${name}.csv`, wanted, `${name}.csv`)));
  fill(root,
    form(".filters", go,
      field(t("part"), input("part_id")), field(t("lot"), input("lot")),
      field(t("since"), input("since", "datetime-local")), field(t("until"), input("until", "datetime-local")),
      field(t("verdict"), choice("verdict", VERDICTS)), field(t("origin"), choice("origin", ["line", "upload", "golden"])),
      kind && field(t("kind"), input("kind")),
      h("button.primary", {}, t("search")), h(".spacer"), sheet("panels"), sheet("defects")),
    card(".results", null, h(".scroll", {}, results, foot)));
}
