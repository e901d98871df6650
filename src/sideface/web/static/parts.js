// Small pieces that the views share.

import { el } from "./dom.js";
import { ask, set, state } from "./state.js";

export const counted = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
export const fileName = (path) => path.split(/[\\/]/).pop() || path;
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
export const go = (path) => location.assign(`#/${path}`);

export function button(label, onclick, { kind = "", ...props } = {}) {
  return el(`button${kind && `.${kind}`}`, { type: "button", key: label, onclick: () => state.busy || onclick(), ...props }, label);
}

export const link = (path, ...children) => el("a", { href: `#/${path}` }, ...children);

export function tabs(label, current, choices) {
  const tab = ([path, name]) => el("a", { href: `#/${path}`, key: path, "aria-current": path === current ? "page" : null }, name);
  return el("nav.tabs", { "aria-label": label }, choices.filter(Boolean).map(tab));
}

/** Never says that a list is empty unless the server has said so. */
export function once({ value, error }, view) {
  if (error) return el("p.card.bad", { role: "alert" }, error.message);
  return value === undefined ? el("p.soft.loading", "Loading…") : view(value);
}

export function pager(own, total, size) {
  if (own.offset && own.offset >= total) set(own, { offset: Math.max(Math.ceil(total / size) - 1, 0) * size });
  if (total <= size) return null;
  const turn = (label, by, disabled) => button(label, () => (set(own, { offset: own.offset + by }), scrollTo(0, 0)), { disabled });
  const range = `${(own.offset + 1).toLocaleString("en")}–${Math.min(own.offset + size, total).toLocaleString("en")} of ${total.toLocaleString("en")}`;
  return el("div.row.pager", turn("Previous", -size, !own.offset), el("span.soft", range), turn("Next", size, own.offset + size >= total));
}

export function form(onSubmit, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    if (!state.busy) onSubmit();
  };
  return el("form.row", { onsubmit }, ...fields);
}

export function field(own, name, label, props = {}) {
  const oninput = (event) => set(own, { [name]: event.target.value, ...props.also });
  return el("input.grow", { key: name, value: own[name] ?? "", placeholder: label, "aria-label": label, oninput, type: props.type ?? "text" });
}

export const sure = (title, text, yes) => ask(title, () => el("p", text), [{ label: yes, value: true, kind: "danger" }]);

export function dialog({ title, body, choices, close }) {
  const drawn = (node) => node.open || node.showModal();
  const buttons = choices.map(({ label, value, kind }) => el(`button.${kind ?? "plain"}`, { type: "button", key: label, onclick: () => close(value) }, label));
  const cancel = el("button", { type: "button", onclick: () => close() }, "Cancel");
  return el("dialog.card", { key: title, drawn, oncancel: () => close(), "aria-label": title }, el("div.stack", el("h2", title), body(close), el("div.row", cancel, el("span.grow"), buttons)));
}

const NOT_PHOTOS = /^\.|\.(xmp|txt|csv|json|db|ini|thm|aae|tem|mp4|mov|avi|mkv)$/i;

/** `onFiles` gets each file with the name of the dropped folder's subfolder that holds it, if any. */
export function dropZone(title, hint, onFiles) {
  const take = (files) => (files.length ? onFiles(files) : set(state, { message: { text: "That holds no photos. Drop files or folders.", isError: true } }));
  const onchange = ({ target }) => {
    const files = [...target.files].map((file) => ({ file }));
    target.value = "";
    if (files.length) take(files);
  };
  const ondrop = async (event) => {
    event.preventDefault();
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file").map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    take((await Promise.all(items.map((item) => filesOf(item, 0)))).flat());
  };
  return el("label.drop", { ondrop }, el("strong", title), el("span.soft", hint), el("input", { type: "file", multiple: true, "aria-label": title, onchange }));
}

async function filesOf(entry, depth, folder) {
  if (entry instanceof File) return [{ file: entry }];
  if (depth && NOT_PHOTOS.test(entry.name)) return [];
  if (entry.isFile) return [{ file: await new Promise((...ends) => entry.file(...ends)), folder }];
  const [reader, inside] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) inside.push(...some);
  inside.sort((a, b) => a.name.localeCompare(b.name));
  return (await Promise.all(inside.map((each) => filesOf(each, depth + 1, depth === 1 ? entry.name : folder)))).flat();
}
