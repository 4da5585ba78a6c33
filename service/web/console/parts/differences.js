// How two versions of a recipe differ, in the words of the form.
import { h } from "../dom.js";
import { kindName, t } from "../language.js";

export const EDGES = ["left", "top", "right", "bottom"];
const FIELDS = new Map(Object.entries({
  review: "review", reject: "reject", ignore_up_to: "ignore", length_mm: "length", width_mm: "width", allowed: "allowed",
  max_count: "in_all", min_spacing_mm: "spacing", name: "name",
}));
const GROUPS = ["sizes", "bands", "zones", "ignored", "box_mm", "thresholds"];

/** Each value that differs, with its `path` of keys. */
export function differences(old, now, path = []) {
  const nested = (value) => value != null && typeof value === "object";
  if (!nested(old) && !nested(now)) return (old ?? null) === (now ?? null) ? [] : [{ path, old, now }];
  return Object.keys({ ...old, ...now }).flatMap((key) => differences(old?.[key], now?.[key], [...path, key]));
}

/** A key that only a file can set is shown as the file has it. */
function stepName(key, index, path) {
  const parent = path[index - 1];
  if (parent === "sizes") return kindName(key);
  if (parent === "bands") return t("form.band", { number: Number(key) + 1 });
  if (parent === "box_mm") return t(`form.${EDGES[key]}`);
  if (parent === "zones" || parent === "ignored") return `${t(`form.new_${parent}`)} ${Number(key) + 1}`;
  return FIELDS.has(key) ? t(`form.${FIELDS.get(key)}`) : !GROUPS.includes(key) && key;
}

export const differenceList = (before, after) => h("ul.differences", {}, differences(before, after).map(({ path, old, now }) =>
  h("li", {}, h("span.muted", {}, path.map(stepName).filter(Boolean).join(" · ")), ` ${old ?? "–"} → `, h("b", {}, `${now ?? "–"}`))));
