// A panel's pictures: the map of the plate with its findings, and the crop of one defect.
import { get, optional } from "../api.js";
import { h, svg } from "../dom.js";
import { size } from "../format.js";
import { kindName, t } from "../language.js";
import { centre, grown, picture, placed, Viewer } from "./viewer.js";

const MOST_PINS = 80;
const versions = new Map();

/** The version of the recipe that judged a panel; null for a record from before versions were kept. */
export const versionOf = (panel, signal) => optional(get(`panels/${panel.id}/recipe`, {}, signal));

/** Only the values, which one hash shares. */
export async function recipeOf(panel, signal) {
  const hash = panel.provenance.recipe_sha256;
  if (!versions.has(hash)) versions.set(hash, (await versionOf(panel, signal))?.recipe);
  return versions.get(hash);
}

function mmPerPx(panel, recipe) {
  const [defect] = panel.defects;
  return recipe?.mm_per_px.across ?? (defect && defect.length_mm / defect.length_px);
}

/** Keeps its size on the screen, however far the map is zoomed. */
const pinned = ([x, y], classes, attributes, ...children) =>
  svg(`g.pin${classes}`, { transform: `translate(${x} ${y})`, ...attributes }, svg("g", {}, children));

/** A recipe's zones and ignored areas. `toBox` takes millimetres to the viewer's units. */
export const areas = (recipe, toBox) =>
  ["zones", "ignored"].map((group) => recipe[group].map(({ name, box_mm }) => [
    svg(`rect.${group}`, placed(toBox(box_mm))),
    pinned(toBox(box_mm), ".area", {}, svg("text", { x: 6, y: 16 }, name)),
  ]));

export function plateMap(panel, recipe, { onPick, ...options }) {
  const region = panel.coverage.region_xyxy;
  if (!region || !panel.coverage.rows) return { element: h(".viewer", {}, h("p.note", {}, t("map.none"))), pick() {} };
  const viewer = new Viewer(region, { mmPerPx: mmPerPx(panel, recipe), label: t("map"), ...options });
  const toBox = (box) => box.map((mm, i) => region[i % 2] + mm / recipe.mm_per_px[i % 2 ? "along" : "across"]);
  const outline = ({ box_xyxy }) => {
    const { x, y, width, height } = placed(grown(box_xyxy, 6));
    return `M${x} ${y}h${width}v${height}h${-width}z`;
  };
  const pin = (defect, index) => pinned(centre(defect.box_xyxy), ".defect", { onclick: () => onPick?.(index) },
    svg("circle", { r: 14 }), svg("text", { x: 17, y: -11 }, index + 1), svg("title", {}, defectName(defect)));
  const pins = panel.defects.slice(0, MOST_PINS).map(pin);
  const closeUp = svg("g");
  viewer.canvas.append(
    svg("rect.plate", placed(region)),
    picture(`panels/${panel.id}/thumbnail`, region, { ...options, missing: () => viewer.note(t("picture.none")) }),
    closeUp,
    ...(recipe ? areas(recipe, toBox).flat(2) : []),
    svg("path.defect", { d: panel.defects.map(outline).join("") }),
    svg("path.anomaly", { d: panel.anomalies.map(outline).join("") }),
    ...panel.anomalies.map(({ kind, box_xyxy }) => pinned(centre(box_xyxy), ".anomaly", {},
      svg("path", { d: "M0-16L16 0L0 16L-16 0z" }), svg("text", { x: 19, y: -11 }, kindName(kind)))),
    ...pins,
  );
  /** Marks one defect. `closely` goes to it, and lays its crop over the thumbnail. */
  function pick(index, closely) {
    pins.forEach((each, other) => each.classList.toggle("picked", other === index));
    const crop = panel.crops_xyxy[index];
    if (!closely) return;
    if (crop) closeUp.append(picture(`panels/${panel.id}/defects/${index}/crop`, crop, options));
    viewer.show(grown(panel.defects[index].box_xyxy, 200));
  }
  return { element: viewer.element, pick };
}

export const defectName = (defect) => `${kindName(defect.kind)} ${size(defect)}`;

export function cropView(panel, index, recipe, options) {
  const [box, defect] = [panel.crops_xyxy[index], panel.defects[index]];
  if (!box) return h(".viewer", {}, h("p.note", {}, t("picture.none")));
  const viewer = new Viewer(box, { mmPerPx: mmPerPx(panel, recipe), label: defectName(defect), ...options });
  const missing = () => viewer.note(t("picture.none"));
  viewer.canvas.append(
    picture(`panels/${panel.id}/defects/${index}/crop`, box, { ...options, missing }),
    svg("rect.frame", placed(grown(defect.box_xyxy, 5))),
  );
  return viewer.element;
}
