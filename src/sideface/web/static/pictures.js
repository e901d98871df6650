// Pictures need the token, so they are fetched here, and only once they scroll into view.

import { request } from "./api.js";
import { el } from "./dom.js";

const MOST_KEPT = 3000;
const urls = new Map();
const wanted = new WeakMap();

const inView = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      inView.unobserve(target);
      const { key, fetch } = wanted.get(target);
      if (!urls.has(key)) urls.set(key, fetch().then(async (response) => URL.createObjectURL(await response.blob())));
      if (urls.size > MOST_KEPT) forgetPicture(urls.keys().next().value);
      urls.get(key).then(
        (url) => wanted.get(target)?.key === key && (target.src = url),
        () => (urls.delete(key), wanted.delete(target)),
      );
    }
  },
  { rootMargin: "400px" },
);

export function forgetPicture(key) {
  urls.get(key)?.then(URL.revokeObjectURL, () => {});
  urls.delete(key);
}

function picture(key, fetch) {
  const drawn = (node) => {
    if (wanted.get(node)?.key === key && (urls.has(key) || !node.src)) return;
    node.removeAttribute("src");
    wanted.set(node, { key, fetch });
    inView.unobserve(node);
    inView.observe(node);
  };
  return el("img.portrait", { alt: "", drawn });
}

export const portrait = (face) => picture(face, () => request("GET", `faces/${face}/portrait`));

/** The server draws it, as browsers cannot show HEIC or TIFF. */
export const thumbnail = (file) => picture(file, () => request("POST", "preview", { query: { size: 320 }, form: { photo: file } }));
