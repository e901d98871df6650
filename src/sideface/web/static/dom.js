// Small pieces of the page. Text only ever enters it as text nodes.

import { request } from "./api.js";

/** el("p.soft", {title: "x"}, "text", child) */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (parts[0]?.constructor === Object) Object.assign(node, parts.shift());
  node.append(...parts.flat().filter((part) => part || part === 0));
  return node;
}

export const counted = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
export const galleryChanged = () => dispatchEvent(new Event("gallerychange"));

let toastTimer;
export function toast(text) {
  const node = document.getElementById("toast");
  node.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.replaceChildren(), 6000);
}

/** Runs `work`, and hands its result to `show` only if no later call has begun meanwhile. */
export function latestOnly(work, show) {
  let calls = 0;
  return async (...args) => {
    const mine = ++calls;
    const result = await work(...args);
    if (mine === calls) show(result);
  };
}

export function form(onSubmit, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    return onSubmit();
  };
  return el("form.row", { onsubmit }, ...fields);
}

export function dropZone(title, hint, onFiles) {
  const input = el("input", { type: "file", multiple: true, ariaLabel: title });
  const zone = el("label.drop", el("strong", title), el("span.soft", hint), input);
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    return onFiles(files);
  };
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    return onFiles([...event.dataTransfer.files]);
  };
  return zone;
}

// Pictures need the token, so they are fetched here, and only once they scroll into view.
const sources = new WeakMap();
const inView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    inView.unobserve(target);
    const [path, query] = sources.get(target);
    request("GET", path, { query })
      .then(async (response) => {
        target.onload = () => URL.revokeObjectURL(target.src);
        target.src = URL.createObjectURL(await response.blob());
      })
      .catch((error) => (target.title = error.message));
  }
}, { rootMargin: "300px" });

export function portrait(query, path = "portrait") {
  const image = el("img.portrait", { alt: "" });
  sources.set(image, [path, query]);
  inView.observe(image);
  return image;
}
