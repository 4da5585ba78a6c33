// Shows the newest panel and the recent ones. Users' text only ever enters the page as text.
const POLL_MS = 1000;
const MOST_CROPS = 9;
const byId = (id) => document.getElementById(id);
let shownId = null;
let pictureUrls = [];

async function get(path) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/v1/${path}`, { headers, signal: AbortSignal.timeout(3000) });
  byId("login").hidden = response.status !== 401;
  if (response.status === 401) throw new Error("Results need the token from the station's data folder.");
  if (!response.ok) throw new Error(`The station answered ${response.status}.`);
  return response;
}

async function picture(path) {
  const url = URL.createObjectURL(await (await get(path)).blob());
  pictureUrls.push(url);
  return url;
}

function element(name, text = "", className = "") {
  return Object.assign(document.createElement(name), { textContent: text, className });
}

function shape(name, [left, top, right, bottom], attributes) {
  const node = document.createElementNS(byId("map").namespaceURI, name);
  const all = { x: left, y: top, width: right - left, height: bottom - top, ...attributes };
  for (const [key, value] of Object.entries(all)) node.setAttribute(key, value);
  return node;
}

function notice(id, text) {
  Object.assign(byId(id), { textContent: text, hidden: !text });
}

function clearPanel(verdict, className = "") {
  Object.assign(byId("verdict"), { textContent: verdict, className: `verdict ${className}` });
  for (const id of ["part", "proof", "reasons", "crops", "map"]) byId(id).replaceChildren();
  pictureUrls.splice(0).forEach(URL.revokeObjectURL);
  shownId = null;
}

async function showPictures(panel) {
  const region = panel.coverage.region_xyxy;
  const [left, top, right, bottom] = region;
  const pad = Math.max(right - left, bottom - top) / 100;
  const mark = (className) => ({ box_xyxy: box }) =>
    shape("rect", box.map((edge, index) => edge + (index < 2 ? -pad : pad)), { class: className });
  const href = await picture(`panels/${panel.id}/thumbnail`);
  byId("map").setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
  byId("map").replaceChildren(
    shape("image", region, { href, preserveAspectRatio: "none" }),
    ...panel.defects.map(mark("defect")),
    ...panel.anomalies.map(mark("anomaly")),
  );
  for (const [index, defect] of panel.defects.slice(0, MOST_CROPS).entries()) {
    if (!panel.crops_xyxy[index]) continue;
    const src = await picture(`panels/${panel.id}/defects/${index}/crop`);
    const figure = element("figure");
    const caption = `${defect.kind}, ${defect.length_mm.toFixed(2)} mm`;
    figure.append(Object.assign(element("img"), { src, alt: caption }), element("figcaption", caption));
    byId("crops").append(figure);
  }
}

async function showPanel(panel) {
  const { tiles, tiles_expected: expected, tiles_to_detector: detected, rows } = panel.coverage;
  clearPanel(panel.verdict, panel.verdict);
  byId("part").textContent = `${panel.part_id ?? `Panel ${panel.id}`}${panel.origin === "upload" ? " (upload)" : ""}`;
  byId("proof").textContent =
    `${new Date(panel.finished_at).toLocaleString()}, ${panel.seconds.toFixed(2)} s, ` +
    `${tiles} of ${expected} tiles inspected, ${detected} by the detector`;
  byId("reasons").append(...panel.reasons.slice(0, 5).map((reason) => element("li", reason)));
  try {
    if (rows) await showPictures(panel);
    shownId = panel.id;
  } catch {
    // Pictures are written after the verdict, so the next poll asks again.
  }
}

function row(panel) {
  const tr = element("tr");
  tr.append(
    element("td", new Date(panel.started_at).toLocaleTimeString([], { hourCycle: "h23" })),
    element("td", panel.part_id ?? ""),
    element("td", panel.verdict, panel.verdict),
    element("td", panel.defects.length),
    element("td", panel.seconds.toFixed(2)),
  );
  return tr;
}

async function refresh() {
  try {
    const { line, problems, alarms } = await (await get("station")).json();
    const { items } = await (await get("panels?limit=15")).json();
    byId("about").textContent = `recipe ${line.recipe}, model ${line.model}, ${line.backend}`;
    notice("simulated", [
      line.simulated_camera ? "The camera is simulated." : "",
      line.simulated_model ? "The model has seen only simulated plates." : "",
    ].join(" ").trim());
    notice("problems", problems.length ? `Not ready: ${problems.join("; ")}` : "");
    notice("alarms", alarms.length ? `Attention: ${alarms.join("; ")}` : "");
    byId("recent").replaceChildren(...items.map(row));
    // An uploaded file's OK must not pass for the verdict of the plate on the line.
    const [newest] = (await (await get("panels?limit=1&origin=line")).json()).items.concat(items);
    if (problems.length) clearPanel("Not ready");
    else if (!newest) clearPanel("No panel");
    else if (newest.id !== shownId) await showPanel(newest);
  } catch (error) {
    clearPanel("No link");
    notice("problems", error.name === "Error" ? error.message : "The connection to the station is lost.");
  }
  setTimeout(refresh, POLL_MS);
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
});
refresh();
