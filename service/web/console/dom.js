// Builds elements. Strings only ever become text nodes, so users' text cannot become markup.

function built(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((rule) => node.style.setProperty(...rule));
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

/** Replaces a node's children. Arrays are flattened, and null, false and "" left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const maker = (create) => (selector, attributes, ...children) => {
  const [name, ...classes] = selector.split(".");
  const node = create(name || "div");
  if (classes.length) node.classList.add(...classes);
  return built(node, attributes, children);
};

/** `h("p.note", { id: "a" }, "text")` */
export const h = maker((name) => document.createElement(name));
export const svg = maker((name) => document.createElementNS("http://www.w3.org/2000/svg", name));

export const card = (classes, title, ...children) =>
  h(`section.card${classes}`, {}, title && h("h2", {}, title), children);

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

export const button = (label, onclick, classes = "", attributes = {}) =>
  h(`button${classes}`, { type: "button", onclick, ...attributes }, label);

/** `options` are pairs of a value and its label. */
export const select = (attributes, options, chosen) =>
  h("select", attributes, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));

export const table = (headings, rows) =>
  h("table", {}, h("thead", {}, h("tr", {}, headings.map((text) => h("th", {}, text)))), h("tbody", {}, rows));

export const row = (...cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)));

export const facts = (pairs) =>
  h("dl.facts", {}, pairs.filter(Boolean).map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]));

export function form(classes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)));
  };
  return h(`form${classes}`, { onsubmit }, children);
}

/** Shows a form over the page. The dialog removes itself once it is closed. */
export function modal(title, submit, fields, [cancel, confirm]) {
  const dialog = h("dialog", { onclose: () => dialog.remove() }, form(".stack", submit,
    h("h2", {}, title), fields, h(".actions", {}, button(cancel, () => dialog.close()), h("button.primary", {}, confirm))));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
