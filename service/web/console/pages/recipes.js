// Edits a recipe. A draft must be previewed before it can be saved.
import { download, get, post, query, session } from "../api.js";
import { attempt, change } from "../attempts.js";
import { button, card, field, fill, form, h, select, svg } from "../dom.js";
import { count, stamp } from "../format.js";
import { t } from "../language.js";
import { link } from "../link.js";
import { differenceList, differences } from "../parts/differences.js";
import { areas } from "../parts/plate.js";
import { previewOf } from "../parts/preview.js";
import { recipeForm } from "../parts/recipe-form.js";
import { placed, Viewer } from "../parts/viewer.js";

const SPANS = [1000, 10_000, 50_000];
const text = JSON.stringify;

/** By recipe name. They outlive the page, so that one can look at a panel that would flip. */
const edits = new Map();
const isChanged = (edit) => differences(edit.base.recipe, edit.draft).length > 0;
addEventListener("beforeunload", (event) => [...edits.values()].some(isChanged) && event.preventDefault());

export default async function recipes(root, at) {
  const { filters, signal } = at;
  const book = await get("recipes", {}, signal);
  const current = book.items.find(({ recipe }) => recipe.name === filters.name) ?? book.items.find((each) => each.on_line) ?? book.items[0];
  const { name } = current.recipe;
  const { items: versions } = await get("recipes/versions", { name }, signal);
  const start = (recipe) => edits.set(name, { base: current, draft: structuredClone(recipe), last: SPANS[1] });
  if (!edits.has(name) || !isChanged(edits.get(name))) start(current.recipe);
  const edit = edits.get(name);
  const again = () => attempt(() => recipes(root, at));
  const restore = (recipe) => () => (start(recipe), again());
  const [outcome, sketch] = [h(".stack"), svg("g")];
  const fields = recipeForm(edit.draft, book, draw);

  async function preview() {
    if (!fields.reportValidity()) return;
    const sent = text(edit.draft);
    edit.running = true;
    draw();
    try {
      const origin = link.state?.camera === false ? "upload" : "line";
      edit.preview = { of: sent, report: await post("recipes/replay", edit.draft, { last: edit.last, origin }) };
    } finally {
      edit.running = false;
      draw();
    }
  }

  const save = ({ note }) => change(async () => {
    const signed = { replaces: edit.base.version, author: session.author, note };
    const earlier = versions.find(({ recipe }) => !differences(recipe, edit.draft).length);
    await (earlier
      ? post("recipes/rollback", { ...signed, name, version: earlier.version })
      : post("recipes/versions", { ...signed, recipe: edit.draft }));
    edits.delete(name);
    await recipes(root, at);
  });

  function draw() {
    const changed = isChanged(edit);
    const report = edit.preview?.of === text(edit.draft) && edit.preview.report;
    const spans = SPANS.map((last) => [last, t("preview.last", { last: count(last) })]);
    const whole = ({ box_mm: [left, top, right, bottom] }) => left != null && top != null && right > left && bottom > top;
    fill(sketch, areas({ zones: edit.draft.zones.filter(whole), ignored: edit.draft.ignored.filter(whole) }, (box) => box));
    fill(outcome,
      changed ? differenceList(edit.base.recipe, edit.draft) : h("p.muted", {}, t("recipes.unchanged")),
      h(".filters", {},
        select({ "aria-label": t("trends.range"), onchange: ({ target }) => (edit.last = Number(target.value)) }, spans, edit.last),
        button(t(edit.running ? "preview.running" : "preview"), () => change(preview), report ? "" : ".primary", { disabled: edit.running }),
        changed && button(t("recipes.discard"), restore(current.recipe), ".quiet")),
      report && previewOf(report),
      report && changed && form(".filters.saving", save,
        field(t("recipes.note"), h("input", { name: "note", required: true, maxlength: 1000, autocomplete: "off" })),
        h("button.primary", {}, t("recipes.save", { version: edit.base.version + 1 }))),
      changed && h("p.detail", {}, t(report ? "recipes.effect" : "recipes.preview_first")));
  }

  function plate() {
    const { roi, mm_per_px: scale } = edit.draft;
    const box = [0, 0, roi.width * scale.across, roi.height * scale.along];
    const viewer = new Viewer(box, { mmPerPx: 1, label: t("map"), signal });
    viewer.canvas.append(svg("rect.plate", placed(box)), sketch);
    return card(".map", t("recipes.plate", { width: box[2].toFixed(1), height: box[3].toFixed(1) }), viewer.element);
  }

  const item = (each) => h("a.item", { href: `#/recipes?${query({ name: each.recipe.name })}`, "aria-current": each === current && "true" },
    h("span.part-id", {}, each.recipe.name), each.on_line && h("span.tag.on", {}, t("recipes.on_line")),
    h("span.detail", {}, [`v${each.version}`, ...each.numbers.map((number) => `PLC ${number}`)].join(" · ")));
  const version = (each, index) => h("li", {},
    h(".title", {}, h("strong", {}, `v${each.version}`), h("span.tag", {}, t(`source.${each.source}`)), h("span", {}, each.note), h(".spacer"),
      index ? button(t("recipes.restore"), restore(each.recipe), ".quiet") : h("span.tag.on", {}, t("recipes.in_force")),
      button("TOML", () => attempt(() => download("recipes/file", { name, version: each.version }, `${name}.toml`)), ".quiet")),
    versions[index + 1] && differenceList(versions[index + 1].recipe, each.recipe),
    h("span.detail", {}, [each.author, stamp(each.at), each.sha256.slice(0, 12)].filter(Boolean).join(" · ")));

  draw();
  fill(root,
    h(".column", {}, card(".queue", t("tab.recipes"), book.items.map(item)), edit.draft.roi && plate()),
    fields,
    h(".column", {}, card("", t("recipes.draft"), outcome), card("", t("recipes.versions"), h("ul.history", { id: "versions" }, versions.map(version)))));
}
