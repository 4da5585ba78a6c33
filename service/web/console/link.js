// The live link to the station. When it falls silent, `state` is null, so nothing stale is shown.
import { pause, request } from "./api.js";

const SILENCE_MS = 5000; // The station speaks every 2 s.
const RETRY_MS = 1000;
const events = new EventTarget();
let heardAt = 0;
let attempt;

export const link = {
  /** "connecting", "up", "lost", or "locked" if reading needs the token. */
  status: "connecting",
  state: null,
  /** Hear of "status", "station", "panel" or "gap" until `signal` aborts. */
  on: (name, listener, signal) => events.addEventListener(name, (event) => listener(event.detail), { signal }),
  /** By the station's clock, which may differ from this machine's. */
  now: () => Date.parse(link.state.now) + performance.now() - heardAt,
  restart: () => attempt?.abort(),
};

const tell = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

function become(status) {
  if (status !== "up") link.state = null;
  if (status !== link.status) tell("status", (link.status = status));
}

function take(block) {
  const name = /^event: (.*)$/m.exec(block)?.[1];
  if (!name) return;
  const data = JSON.parse(block.slice(block.indexOf("\ndata: ") + 7));
  if (name === "station") {
    [link.state, heardAt] = [data, performance.now()];
    become("up");
  }
  tell(name, data);
}

async function listen() {
  const own = (attempt = new AbortController());
  const wait = () => setTimeout(() => own.abort(), SILENCE_MS);
  let silence = wait();
  try {
    const response = await request("events", {}, { signal: own.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", read; !(read = await reader.read()).done; ) {
      clearTimeout(silence);
      silence = wait();
      const blocks = (rest + read.value).split("\n\n");
      rest = blocks.pop();
      blocks.forEach(take);
    }
  } finally {
    clearTimeout(silence);
    own.abort();
  }
}

export async function connect() {
  addEventListener("offline", link.restart);
  // A hidden tab lets go: a browser opens only six connections to one host, and may stop its timers.
  document.addEventListener("visibilitychange", () => document.hidden && link.restart());
  for (;;) {
    while (document.hidden) await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
    const error = await listen().catch((cause) => cause);
    become(error?.status === 401 ? "locked" : document.hidden ? "connecting" : "lost");
    if (!document.hidden) await pause(RETRY_MS);
  }
}
