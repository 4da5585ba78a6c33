// Requests to the station. The token lives only as long as the tab.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const session = {
  get token() { return sessionStorage.getItem("token"); },
  get author() { return sessionStorage.getItem("author"); },
};

export const query = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));

const explain = (detail) =>
  Array.isArray(detail)
    ? detail.map(({ loc, msg }) => [loc.slice(1).join("."), msg.replace("Value error, ", "")].filter(Boolean).join(": ")).join("; ")
    : detail;

export async function request(path, values = {}, { body, method, signal, token = session.token } = {}) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const sent = body && { method: "POST", body: JSON.stringify(body), headers: { ...headers, "Content-Type": "application/json" } };
  const response = await fetch(`api/v1/${path}?${query(values)}`, { headers, method, signal, cache: "no-store", ...sent });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Refusal(response.status, explain(detail));
}

export const get = async (path, values, signal) => (await request(path, values, { signal })).json();

export const post = async (path, body, values) => (await request(path, values, { body })).json();

/** Null where the station answers 404. */
export const optional = (promise) =>
  promise.catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A link cannot send the token, so the file is fetched and then handed to the browser. */
export async function download(path, values, name) {
  const href = URL.createObjectURL(await (await request(path, values)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
