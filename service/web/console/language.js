// English and Simplified Chinese. Each entry of `words/` has both, in that order.
import consoleWords from "./words/console.js";
import stationWords from "./words/station.js";

const WORDS = new Map(Object.entries({ ...consoleWords, ...stationWords }));
let chinese = (localStorage.getItem("language") ?? navigator.language).startsWith("zh");

export const locale = () => (chinese ? "zh-CN" : "en-GB");
export const isChinese = () => chinese;
export const knows = (key) => WORDS.has(key);

export function switchLanguage() {
  chinese = !chinese;
  localStorage.setItem("language", locale());
}

/** The words for `key`, with each `{name}` filled in. */
export const t = (key, values = {}) =>
  WORDS.get(key)[Number(chinese)].replace(/\{(\w+)\}/g, (_, name) => values[name]);

/** A model may have classes of any name, which are then shown as they are. */
export const kindName = (kind) => (knows(`kind.${kind}`) ? t(`kind.${kind}`) : kind);
