// The fields of a recipe. They write straight into the draft.
import { button, card, field, fill, h, row, table } from "../dom.js";
import { kindName, t } from "../language.js";
import { EDGES } from "./differences.js";

/** `model` has the model's `thresholds` and `classes`. `changed` is called after every edit. */
export function recipeForm(draft, model, changed) {
  const element = h("form.column", { onsubmit: (event) => event.preventDefault() });
  const mmPerPx = Math.max(draft.mm_per_px.across, draft.mm_per_px.along);

  function number(owner, key, label, attributes = {}) {
    const oninput = ({ target }) => {
      owner[key] = target.value === "" ? null : target.valueAsNumber;
      changed();
    };
    return h("input", { type: "number", step: "any", min: 0, value: owner[key], "aria-label": label, oninput, ...attributes });
  }
  const labelled = (owner, key, label, attributes) => field(label, number(owner, key, label, attributes));
  const reshape = (label, work, classes = "") => button(label, () => (work(), draw(), changed()), classes);
  const remove = (list, item) => reshape(t("remove"), () => list.splice(list.indexOf(item), 1), ".quiet");
  const toggle = (label, checked, work) =>
    h("label.toggle", {}, h("input", { type: "checkbox", checked, onchange: () => (work(), draw(), changed()) }), label);

  function thresholds() {
    const score = (key) => labelled(draft.thresholds ?? model.thresholds, key, t(`form.${key}`), { max: 1, required: true, disabled: !draft.thresholds });
    return card("", t("form.thresholds"), h(".filters", {}, score("review"), score("reject"),
      toggle(t("form.models_own"), !draft.thresholds, () => (draft.thresholds = draft.thresholds ? null : { ...model.thresholds }))));
  }

  function sizeTable(limits, kind) {
    const sizes = Object.hasOwn(limits.sizes, kind.name) && limits.sizes[kind.name];
    const least = (side) => kind[`smallest_${side}_px`] && Number((kind[`smallest_${side}_px`] * mmPerPx).toFixed(4));
    const sides = (size, from) => ["length", "width"].map((side) =>
      number(size, `${side}_mm`, t(`form.${side}`), { placeholder: t("form.no_bound"), min: from?.(side) ?? 0 }));
    const tolerate = () => sizes
      ? delete limits.sizes[kind.name]
      : (limits.sizes[kind.name] = { ignore_up_to: { length_mm: least("length"), width_mm: null }, bands: [], max_count: null });
    const whole = { step: 1, required: true };
    return h("fieldset", { name: kind.name },
      h(".title", {}, h("h3", {}, kindName(kind.name)), toggle(t("form.tolerate"), Boolean(sizes), tolerate), h(".spacer"),
        h("span.detail", {}, !sizes ? t("form.never") : least("length") && t("form.least", { length: least("length"), width: least("width") }))),
      sizes && [
        table(["", t("form.length"), t("form.width"), t("form.allowed"), ""], [
          row(t("form.ignore"), ...sides(sizes.ignore_up_to, least), t("form.any_number"), ""),
          sizes.bands.map((band, index) =>
            row(t("form.band", { number: index + 1 }), ...sides(band), number(band, "allowed", t("form.allowed"), whole), remove(sizes.bands, band))),
          row(t("form.in_all"), "", "", number(sizes, "max_count", t("form.in_all"), { step: 1, placeholder: t("form.no_bound") }),
            reshape(t("form.add_band"), () => sizes.bands.push({ length_mm: null, width_mm: null, allowed: 1 }))),
        ]),
      ]);
  }

  const limitFields = (limits) => [
    model.classes.map((kind) => sizeTable(limits, kind)),
    h(".filters", {}, labelled(limits, "min_spacing_mm", t("form.spacing"), { placeholder: t("form.no_bound") })),
  ];

  function areaList(group, more) {
    const rename = (area) => ({ target }) => ((area.name = target.value), changed());
    const one = (area) => h(".area", {},
      h(".filters", {},
        field(t("form.name"), h("input", { value: area.name, required: true, oninput: rename(area) })),
        EDGES.map((edge, index) => labelled(area.box_mm, index, t(`form.${edge}`), { required: true })), h(".spacer"), remove(draft[group], area)),
      group === "zones" && limitFields(area));
    const add = () => draft[group].push({ name: `${t(`form.new_${group}`)} ${draft[group].length + 1}`, box_mm: [0, 0, 10, 10], ...more?.() });
    return card(`.${group}`, [t(`form.${group}`), reshape(t("add"), add)], h("p.detail", {}, t(`form.about_${group}`)), draft[group].map(one));
  }

  const draw = () => fill(element,
    thresholds(), card("", t("form.sizes"), limitFields(draft)),
    areaList("zones", () => ({ sizes: {}, min_spacing_mm: null })), areaList("ignored"));
  draw();
  return element;
}
