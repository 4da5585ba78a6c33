// Words what the station gives as codes. A code that is not known here keeps the station's English.
import { mm } from "./format.js";
import { isChinese, kindName, knows, t } from "./language.js";

function groundText({ code, message, zone, kind, values }) {
  if (!knows(`ground.${code}`)) return message;
  const shown = { ...values, kind: kind && kindName(kind), score: values.score?.toFixed(2) };
  if (values.gap_mm != null) shown.gap_mm = values.gap_mm.toFixed(2);
  if (values.length_mm != null) shown.size = `${mm(values.length_mm)} × ${mm(values.width_mm)} mm`;
  shown.band = ["length", "width"]
    .filter((side) => values[`band_${side}_mm`])
    .map((side) => t(`band.${side}`, { mm: values[`band_${side}_mm`] }))
    .join(t("and"));
  const text = t(`ground.${code}`, shown);
  return sentence(zone == null ? text : t("ground.in_zone", { zone, text }));
}

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const ofGround = (ground) => ({ text: groundText(ground), defects: ground.defects });

/** `detail` keeps the station's own message, which may quote a driver or the system. */
function coded(group, { code, message, values }) {
  if (!knows(`${group}.${code}`)) return { text: sentence(message), advice: t("advice.other") };
  const [text, advice] = t(`${group}.${code}`, values).split(" | ");
  return { text, advice, detail: text.toLowerCase() === message.toLowerCase() ? null : message };
}

export const ofNotice = (notice) => coded("notice", notice);

/** One for each of a record's `reasons`, in their order. */
export function reasonsOf({ reasons, grounds, faults, anomalies }) {
  return reasons.map((message) => {
    const said = (item) => item.message === message;
    if (faults.some(said)) return coded("fault", faults.find(said));
    if (grounds.some(said)) return ofGround(grounds.find(said));
    const anomaly = anomalies.find(({ detail }) => detail === message);
    return { text: anomaly && isChinese() ? t("ground.anomaly", { kind: kindName(anomaly.kind) }) : sentence(message) };
  });
}

export function reasonOfSummary({ reason, ground, fault }) {
  const given = (item) => (item ? [item] : []);
  return reasonsOf({ reasons: given(reason), grounds: given(ground), faults: given(fault), anomalies: [] })[0]?.text;
}
