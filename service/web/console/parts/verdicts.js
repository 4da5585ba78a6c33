// A verdict always has its word and its own shape, so colour is never the only signal.
import { h, svg } from "../dom.js";
import { t } from "../language.js";

export const VERDICTS = ["OK", "NG", "REVIEW", "ERROR"];

const SHAPES = {
  OK: "M12 2a10 10 0 1 0 0 20a10 10 0 1 0 0-20M7.3 12.3l3.3 3.3l6.2-6.8",
  NG: "M3 3h18v18h-18zM8 8l8 8M16 8l-8 8",
  REVIEW: "M12 1.3l10.7 10.7l-10.7 10.7l-10.7-10.7zM9.5 9.8a2.5 2.4 0 1 1 3.7 2.1q-1.2.6-1.2 1.6M12 16.7v.1",
  ERROR: "M12 2.5l10.5 18.5h-21zM12 9.5v5M12 17.7v.1",
};

export const icon = (verdict) => svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: SHAPES[verdict] }));

export const badge = (verdict) => h(`span.badge.${verdict}`, {}, icon(verdict), t(`verdict.${verdict}`));

/** Whether a condition is met. */
export const check = (met, text) => h(`span.check.${met ? "OK" : "NG"}`, {}, icon(met ? "OK" : "NG"), text);

/** The machine's verdict, and beside it a reviewer's. */
export const verdictAndDecision = ({ verdict, decision }) => [
  badge(verdict),
  decision && h("span.decided", {}, t("decided", { verdict: t(`verdict.${decision}`) })),
];

export const verdictCounts = (counts) =>
  h(".counts", {}, VERDICTS.map((verdict) =>
    h(`span.${verdict}`, { title: t(`verdict.${verdict}`) }, icon(verdict), t(`verdict.${verdict}`), h("b", {}, counts[verdict].toLocaleString("en")))));
