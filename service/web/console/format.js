// Numbers and times. Times are the plant's, wherever the browser is.
import { locale, t } from "./language.js";
import { link } from "./link.js";

const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
let stamper = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });
let zone;

function plantStamper() {
  if (link.state && link.state.timezone !== zone) {
    zone = link.state.timezone;
    try {
      stamper = new Intl.DateTimeFormat("sv", { year: "numeric", month: "2-digit", day: "2-digit", ...CLOCK, timeZone: zone });
    } catch {
      // The station's zone has no name that browsers know, so the browser's own serves.
    }
  }
  return stamper;
}

/** 2027-01-02 08:00:00 */
export const stamp = (time) => plantStamper().format(new Date(time));
export const clock = (time) => stamp(time).slice(11);

/** The moment at which the plant's clock shows `wall`, such as 2027-01-02T08:00. */
export function moment(wall) {
  const asUtc = (text) => Date.parse(`${text.replace(" ", "T")}Z`);
  const nearer = (guess) => guess + asUtc(wall) - asUtc(stamp(guess));
  return new Date(nearer(nearer(asUtc(wall)))).toISOString();
}

export function ago(seconds) {
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, s]) => seconds >= s) ?? ["second", 1];
  return new Intl.RelativeTimeFormat(locale()).format(-Math.max(Math.floor(seconds / size), 0), unit);
}

export const count = (number) => number.toLocaleString("en");
export const mm = (length) => length.toFixed(length < 1 ? 3 : 2);
export const size = (defect) => `${mm(defect.length_mm)} × ${mm(defect.width_mm)} mm`;

/** Rounded down, so that 100% means all. */
export const percent = (share) => (share == null ? "–" : `${(Math.floor(share * 1000 + 1e-9) / 10).toFixed(1)}%`);

export const partName = (panel) => panel.part_id ?? t("panel.numbered", panel);
