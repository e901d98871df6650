// Drop in photos, check the names, and enrol them.

import { call, enrolFace } from "./api.js";
import { counted, dropZone, el, form, galleryChanged, portrait, sentence, toast } from "./dom.js";

const SAID = { enrolled: "Enrolled", updated: "Updated", replaced: "Replaced", unchanged: "Already enrolled" };

export function enrolView() {
  const list = el("div.stack");
  const zone = dropZone("Drop photos here to enrol them", "or choose files. Each file’s name is taken as the person’s; you can change it first.", (files) => {
    const rows = files.map(row);
    const everyone = el("input.grow", { placeholder: "One name for all of them (optional)", ariaLabel: "One name for all of them" });
    everyone.oninput = () => rows.forEach((each) => each.suggest(everyone.value));
    const button = el("button.primary", `Enrol ${counted(files.length, "photo")}`);
    const enrolAll = async () => {
      button.disabled = true;
      let done = 0;
      for (const each of rows) done += await each.enrol();
      button.disabled = done === rows.length;
      toast(`${done} of ${counted(rows.length, "photo")} enrolled.`);
      galleryChanged();
    };
    list.replaceChildren(form(enrolAll, files.length > 1 && everyone, button), el("div.matches", rows.map((each) => each.node)));
    button.focus();
  });
  return { node: el("div.stack", zone, list) };
}

function row(file) {
  const stem = file.name.replace(/\.[^.]+$/, "");
  const name = el("input", { value: stem, ariaLabel: `The person in ${file.name}` });
  const status = el("p.soft", "Not enrolled yet");
  const image = el("img.portrait", { alt: "", loading: "lazy", src: URL.createObjectURL(file) });
  image.style.objectFit = "contain";
  image.onload = () => URL.revokeObjectURL(image.src);
  image.onerror = () => image.removeAttribute("src");

  async function enrol() {
    if (name.disabled) return 1;
    try {
      const result = await enrolFace({ photo: file, person: name.value });
      const photos = await call("GET", "photos", { query: { person: result.person } });
      if (result.status === "enrolled") image.replaceWith(portrait({ photo: photos.at(-1).id }));
      Object.assign(status, { className: "good", textContent: SAID[result.status] });
      name.disabled = true;
      return 1;
    } catch (error) {
      Object.assign(status, { className: "bad", textContent: `${sentence(error.message)} Under Identify you can pick a face or place its points.` });
      return 0;
    }
  }

  return {
    node: el("div.card.stack.match", el("div.pair", image, el("p.soft", file.name)), name, status),
    enrol,
    suggest: (text) => name.disabled || (name.value = text || stem),
  };
}
