// Shows the page that the address names: #/page/id?filter=value
import { dismiss, failure } from "./attempts.js";
import { button, card, fill, h } from "./dom.js";
import { locale, t } from "./language.js";
import { connect, link } from "./link.js";
import live from "./pages/live.js";
import panel from "./pages/panel.js";
import proof from "./pages/proof.js";
import recipes from "./pages/recipes.js";
import review from "./pages/review.js";
import search from "./pages/search.js";
import trends from "./pages/trends.js";
import { drawShell } from "./shell.js";
import { signedIn, signOut } from "./sign-in.js";

const PAGES = { live, review, trends, recipes, proof, panels: (root, at) => (at.id ? panel : search)(root, at) };
let leaving = new AbortController();
let whole = false;

function address() {
  const [, name, id, filters] = /^#\/(\w+)(?:\/(\d+))?(?:\?(.*))?$/.exec(location.hash) ?? [];
  return { name: Object.hasOwn(PAGES, name) ? name : "live", id, filters: Object.fromEntries(new URLSearchParams(filters)) };
}

const shell = () => drawShell(address().name, show);

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const at = { ...address(), signal };
  const root = h(`.page.${at.name}`);
  document.documentElement.lang = locale();
  whole = false;
  dismiss();
  shell();
  fill(document.getElementById("page"), root);
  if (link.status === "locked") {
    signOut(); // If there is a token, it is no longer the station's.
    fill(root, card(".alone", t("sign.in"), h("p", {}, t("sign.to_read")), button(t("sign.in"), signedIn, ".primary")));
  } else if (link.state || (at.name === "live" && link.status === "lost")) {
    try {
      await PAGES[at.name](root, at);
      whole ||= !signal.aborted;
    } catch (error) {
      if (!signal.aborted) fill(root, card(".alone", null, failure(error), button(t("retry"), show)));
    }
    root.dataset.shown = "";
  }
}

addEventListener("hashchange", show);
addEventListener("session", shell);
link.on("station", shell);
link.on("status", (status) => {
  // Other pages show the past, which a lost link does not outdate.
  if (whole && status !== "locked" && address().name !== "live") shell();
  else show();
});
connect();
show();
