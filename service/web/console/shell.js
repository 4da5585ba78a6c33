// What is on every page: the bar, and banners for the link, problems and simulation.
import { session } from "./api.js";
import { button, fill, h } from "./dom.js";
import { isChinese, switchLanguage, t } from "./language.js";
import { link } from "./link.js";
import { icon } from "./parts/verdicts.js";
import { ofNotice } from "./phrases.js";
import { signedIn, signOut } from "./sign-in.js";

const TABS = ["live", "panels", "review", "trends", "recipes", "proof"];
let drawn;

function health() {
  const [sign, key] = !link.state ? ["ERROR", "link.none"] : link.state.ready ? ["OK", "ready"] : ["ERROR", "not_ready"];
  return h(`span.health.${sign}`, { id: "health" }, icon(sign), t(key));
}

function bar(page, redraw) {
  const tab = (name) => h("a", { href: `#/${name}`, "aria-current": name === page && "page" }, t(`tab.${name}`));
  const language = () => {
    switchLanguage();
    redraw();
  };
  return [
    h(".brand", {}, h("img", { src: new URL("icon.svg", import.meta.url), alt: "" }), h("span", {}, link.state?.name ?? "linescan-aoi")),
    h("nav", {}, TABS.map(tab)),
    health(),
    button(isChinese() ? "English" : "中文", language, ".quiet", { id: "language" }),
    session.token
      ? button(t("sign.out", session), signOut, ".quiet", { id: "sign" })
      : button(t("sign.in"), signedIn, ".quiet", { id: "sign" }),
  ];
}

function banner(notice) {
  const { text, advice, detail } = ofNotice(notice);
  return h(`.banner.${notice.blocks ? "problem" : "alarm"}`, { role: "alert" },
    icon("ERROR"), h("strong", {}, text), h("span", {}, advice), detail && h("span.detail", {}, detail));
}

function banners() {
  if (link.status === "lost") {
    return h(".banner.problem", { role: "alert" }, icon("ERROR"), h("strong", {}, t("link.lost")), h("span", {}, t("link.advice")));
  }
  if (!link.state) return [];
  const { line, notices } = link.state;
  const simulated = ["camera", "model"].filter((what) => line[`simulated_${what}`]);
  return [
    simulated.length > 0 && h(".banner.simulated", { id: "simulated" },
      h("strong", {}, t("simulated")), simulated.map((what) => h("span", {}, t(`simulated.${what}`)))),
    notices.map(banner),
  ];
}

/** Draws only what has changed, so that a heartbeat never takes a button from under a finger. */
export function drawShell(page, redraw) {
  const { name, notices, line } = link.state ?? {};
  const now = JSON.stringify([page, isChinese(), link.status, session.author, name, notices, line]);
  if (now === drawn) return;
  drawn = now;
  document.title = `${t(`tab.${page}`)} · ${name ?? "linescan-aoi"}`;
  fill(document.getElementById("bar"), bar(page, redraw));
  fill(document.getElementById("banners"), banners());
}
