// The review queue, worked by keyboard.
import { download, get, post, query, session } from "../api.js";
import { attempt, busy, change } from "../attempts.js";
import { button, card, field, fill, form, h } from "../dom.js";
import { count, partName, stamp } from "../format.js";
import { t } from "../language.js";
import { link } from "../link.js";
import { nothing } from "../parts/charts.js";
import { cropView, defectName, plateMap, recipeOf } from "../parts/plate.js";
import { labelsOf, labelTag, reasonList, reviewHistory } from "../parts/reasons.js";
import { badge } from "../parts/verdicts.js";

const LABELS = ["real", "false", "dust"];
const STRIP = 16;
const PAGE = 100;

const keyed = (key, label, onclick, classes, attributes) => button([h("kbd", {}, key), label], onclick, classes, attributes);

export default async function reviewPage(root, { id, filters, signal }) {
  const [list, stage, side] = [card(".queue"), card(".stage"), h(".column")];
  const [asking, history] = [h(".asking"), h("div")];
  let queue, panel, review, recipe, map, index;
  let pictures = new AbortController();
  signal.addEventListener("abort", () => pictures.abort());

  // Keys may come faster than answers. Each waits its turn, and is dropped if its panel has gone.
  let turn = Promise.resolve();
  const inTurn = (run, work) => () => {
    const meant = panel;
    turn = turn.then(() => meant && meant === panel && !signal.aborted && run(work));
  };

  /** One page of the queue: the newest, until one steps off its end. */
  const cursors = [];
  async function load() {
    queue = await get("review-queue", { verdict: filters.verdict, limit: PAGE, cursor: cursors.at(-1) }, signal);
    if (!queue.items.length && cursors.pop()) await load();
  }

  async function open(panelId) {
    const opened = panelId && (await Promise.all([get(`panels/${panelId}`, {}, signal), get(`panels/${panelId}/review`, {}, signal)]));
    recipe = opened && (await recipeOf(opened[0], signal));
    pictures.abort();
    pictures = new AbortController();
    [panel, review] = opened || [];
    window.history.replaceState(null, "", `#/review${panel ? `/${panel.id}` : ""}?${query(filters)}`);
    drawQueue();
    if (!panel) return [fill(stage, nothing("review.done")), fill(side)];
    const labels = labelsOf(review);
    index = Math.max(panel.defects.findIndex((_, each) => !labels.has(each)), 0);
    map = plateMap(panel, recipe, { signal: pictures.signal, zooms: !panel.defects.length, onPick: look });
    fill(asking);
    fill(side,
      card(".deciding", t("review.decide"),
        h(".keys", {}, ["OK", "NG"].map((verdict) => keyed(verdict[0], badge(verdict), decide(verdict)))), asking),
      card("", t("reason"), reasonList(panel, 4)),
      panel.defects.length > 0 && card(".map", null, map.element),
      card("", t("review.history"), history));
    look(index);
  }

  function drawQueue() {
    const { waiting, items } = queue;
    const tab = (verdict, label, number) =>
      h("a", { href: `#/review?${query({ verdict })}`, "aria-current": verdict === filters.verdict && "true" }, label, h("b", {}, count(number)));
    const item = (each) => button(
      [badge(each.verdict), h("span.part-id", {}, partName(each)), h("span.detail", {}, stamp(each.started_at).slice(5))],
      () => attempt(() => open(each.id)), ".item", { "aria-current": each.id === panel?.id && "true" });
    const scrolled = list.querySelector(".scroll")?.scrollTop ?? 0;
    fill(list,
      h(".tabs", {}, tab(undefined, t("all"), waiting.REVIEW + waiting.NG + waiting.OK),
        tab("REVIEW", t("verdict.REVIEW"), waiting.REVIEW), tab("NG", t("verdict.NG"), waiting.NG), tab("OK", t("review.sample"), waiting.OK)),
      h(".scroll", {}, items.map(item)),
      button(t("review.export"), busy(attempt, () => download("export/reviewed.zip", {}, "reviewed.zip"))));
    list.querySelector(".scroll").scrollTop = scrolled;
    list.querySelector(".item[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  function look(at) {
    index = Math.min(Math.max(at, 0), panel.defects.length - 1);
    const [defect, labels] = [panel.defects[index], labelsOf(review)];
    const first = Math.max(index - STRIP / 2, 0);
    const chip = (_, offset) => button([first + offset + 1, labelTag(labels.get(first + offset))],
      () => look(first + offset), ".chip", { "aria-current": first + offset === index && "true" });
    map.pick(index);
    fill(history, reviewHistory(review));
    fill(stage,
      h(".title", {}, badge(panel.verdict), h("h1", {}, h("a", { href: `#/panels/${panel.id}` }, partName(panel))), h(".spacer"),
        defect && h("span", { id: "defect" }, t("review.defect", { number: index + 1, all: panel.defects.length }))),
      defect ? [
        cropView(panel, index, recipe, { signal: pictures.signal, zooms: true }),
        h(".title", {}, h("strong", {}, defectName(defect)), h("span.muted", {}, t("score", { score: defect.score.toFixed(2) })),
          h(".spacer"), h(".strip", {}, panel.defects.slice(first, first + STRIP).map(chip))),
        h(".keys", {}, LABELS.map((label, key) =>
          keyed(key + 1, t(`label.${label}`), mark(label), "", { "aria-pressed": String(labels.get(index) === label) }))),
      ] : map.element,
      h("p.detail", {}, t("review.keys")));
  }

  const mark = (label) => inTurn(change, async () => {
    if (!panel.defects.length) return;
    const [marked, defect] = [panel, index];
    const answer = await post(`panels/${marked.id}/marks`, { defect, label, author: session.author });
    if (marked !== panel) return;
    review = answer;
    look(defect + 1);
  });

  const record = (verdict, reason) => async () => {
    const decided = panel.id;
    await post(`panels/${decided}/decisions`, { verdict, reason, author: session.author });
    await load();
    await open((queue.items.find((each) => each.id < decided) ?? queue.items[0])?.id);
  };

  const decide = (verdict) => inTurn(change, async () => {
    if (verdict === panel.verdict) return record(verdict, "")();
    const marked = [...labelsOf(review).values()];
    // Marks are offered as the reason only where they are one.
    const value = LABELS.filter((label) => marked.includes(label) && marked.includes("real") === (verdict === "NG"))
      .map((label) => `${t(`label.${label}`)} × ${marked.filter((each) => each === label).length}`).join(", ");
    const input = h("input", { name: "reason", value, required: true, maxlength: 1000, autocomplete: "off" });
    fill(asking, form(".stack", ({ reason }) => inTurn(change, record(verdict, reason))(),
      field(t("review.why", { from: t(`verdict.${panel.verdict}`), to: t(`verdict.${verdict}`) }), input),
      h(".actions", {}, keyed("Esc", t("cancel"), () => fill(asking)), h("button.primary", {}, h("kbd", {}, "↵"), t("review.override")))));
    input.focus();
    input.select();
  });

  const step = (by) => inTurn(attempt, async () => {
    const next = () => (by > 0 ? queue.items.find((each) => each.id < panel.id) : queue.items.findLast((each) => each.id > panel.id));
    if (!next() && (by > 0 ? queue.next && cursors.push(queue.next) : cursors.pop())) await load();
    if (next()) await open(next().id);
  });

  // By the key's place, so that they work while a Chinese input method is on.
  const keys = {
    ...Object.fromEntries(LABELS.flatMap((label, key) => ["Digit", "Numpad"].map((pad) => [pad + (key + 1), mark(label)]))),
    KeyO: decide("OK"),
    KeyN: decide("NG"),
    ArrowLeft: inTurn(attempt, () => look(index - 1)),
    ArrowRight: inTurn(attempt, () => look(index + 1)),
    ArrowUp: step(-1),
    ArrowDown: step(1),
  };
  addEventListener("keydown", (event) => {
    if (event.code === "Escape") fill(asking);
    const elsewhere = event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, dialog");
    if (elsewhere || !keys[event.code] || (event.repeat && !event.code.startsWith("Arrow"))) return;
    event.preventDefault();
    keys[event.code]();
  }, { signal });

  await load();
  await open(id ?? queue.items[0]?.id);
  link.on("panel", () => load().then(() => (panel ? drawQueue() : open(queue.items[0]?.id))).catch(() => {}), signal);
  fill(root, list, stage, side);
}
