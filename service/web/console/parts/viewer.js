// A window on part of a frame, in the frame's own pixels, with a scale bar. It may zoom and pan.
import { pause, request } from "../api.js";
import { button, h, svg } from "../dom.js";
import { t } from "../language.js";

const CLOSEST_PX = 48;
const RETRY_MS = 300;

export const placed = ([left, top, right, bottom]) => ({ x: left, y: top, width: right - left, height: bottom - top });
export const grown = (box, by) => box.map((edge, index) => edge + (index < 2 ? -by : by));
export const centre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];

/** The largest of 1, 2 and 5 times a power of ten that is at most `most`. */
export function roundDown(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return Number((power * [5, 2, 1].find((step) => step * power <= most * 1.000001)).toPrecision(1));
}

/** Pictures are written after their verdict, so a new panel's are worth a few `tries`. */
export function picture(path, box, { signal, tries = 1, missing }) {
  const image = svg("image", { ...placed(box), preserveAspectRatio: "none" });
  (async () => {
    for (let left = tries; left && !signal.aborted; left--) {
      const blob = await request(path, {}, { signal }).then((response) => response.blob()).catch(() => null);
      if (blob) {
        const href = URL.createObjectURL(blob);
        signal.addEventListener("abort", () => URL.revokeObjectURL(href));
        return image.setAttribute("href", href);
      }
      if (left > 1) await pause(RETRY_MS);
    }
    missing?.();
  })();
  return image;
}

export class Viewer {
  #home; #view; #mmPerPx; #bar = h(".scale"); #perScreenPx = 1;

  constructor(box, { mmPerPx, label, signal, zooms = false }) {
    [this.#home, this.#mmPerPx] = [box, mmPerPx];
    this.canvas = svg("svg", { role: "img", "aria-label": label });
    this.element = h(".viewer", {}, this.canvas, mmPerPx && this.#bar, zooms && this.#controls());
    this.show(box);
    const observer = new ResizeObserver(() => this.show(this.#view));
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  note(text) {
    this.element.append(h("p.note", {}, text));
  }

  show(box) {
    const { x, y, width, height } = placed((this.#view = box));
    const { clientWidth, clientHeight } = this.element;
    this.canvas.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
    if (!clientWidth || !clientHeight) return;
    const unit = (this.#perScreenPx = Math.max(width / clientWidth, height / clientHeight));
    this.canvas.style.setProperty("--unit", unit);
    this.canvas.classList.toggle("close", unit < 1);
    if (!this.#mmPerPx) return;
    const length = roundDown(Math.min(clientWidth / 2.5, 160) * unit * this.#mmPerPx);
    this.#bar.textContent = `${length} mm`;
    this.#bar.style.width = `${length / this.#mmPerPx / unit}px`;
  }

  #zoom(factor, [x, y] = centre(this.#view)) {
    const { width } = placed(this.#view);
    if (width * factor >= placed(this.#home).width) return this.show(this.#home);
    const by = Math.max(factor, CLOSEST_PX / width);
    this.show(this.#view.map((edge, index) => (index % 2 ? y + (edge - y) * by : x + (edge - x) * by)));
  }

  #controls() {
    const { canvas } = this;
    canvas.classList.add("zooms");
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
      this.#zoom(event.deltaY > 0 ? 1.4 : 1 / 1.4, [x, y]);
    }, { passive: false });
    canvas.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (buttons) this.show(this.#view.map((edge, index) => edge - (index % 2 ? movementY : movementX) * this.#perScreenPx));
    });
    return h(".zoom", {},
      button("+", () => this.#zoom(1 / 2), "", { "aria-label": t("zoom.in") }),
      button("−", () => this.#zoom(2), "", { "aria-label": t("zoom.out") }),
      button(t("zoom.fit"), () => this.show(this.#home)));
  }
}
