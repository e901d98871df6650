// Browse, search, rename and forget people, one page at a time.

import { call } from "./api.js";
import { counted, el, form, galleryChanged, latestOnly, portrait, sentence, toast } from "./dom.js";

const PAGE = 48;

export function peopleView() {
  const search = el("input.grow", { type: "search", placeholder: "Search by name", ariaLabel: "Search by name" });
  const count = el("span.soft", { role: "status" });
  const tiles = el("div.tiles");
  let offset = 0;
  const turn = (label, pages) => el("button", { onclick: () => load(offset + pages * PAGE) }, label);
  const [previous, next] = [turn("Previous", -1), turn("Next", 1)];

  const load = latestOnly(
    (start = offset) => call("GET", "people", { query: { search: search.value, offset: (offset = start), limit: PAGE } }),
    ({ total, people }) => {
      if (!people.length && offset) return load(offset - PAGE);
      tiles.replaceChildren(...people.map(tile));
      const none = search.value ? "Nobody has that name." : "Nobody is enrolled yet.";
      const range = total > PAGE ? `${offset + 1}–${offset + people.length} of ` : "";
      count.textContent = total ? range + counted(total, "person", "people") : none;
      previous.hidden = next.hidden = total <= PAGE;
      [previous.disabled, next.disabled] = [!offset, offset + PAGE >= total];
    },
  );

  function tile({ person, photos }) {
    const onclick = () => openPerson(person, async () => (await load(), search.focus()));
    return el("button.tile", { onclick }, portrait({ person }), el("strong", { title: person }, person), el("span.soft", counted(photos, "photo")));
  }

  search.oninput = () => load(0);
  return { node: el("div.stack", el("div.row", search, count, previous, next), tiles), shown: load };
}

async function openPerson(person, onChange) {
  const photos = await call("GET", "photos", { query: { person } });
  const name = el("input.grow", { value: person, required: true, ariaLabel: "Name" });
  const problem = el("p.bad", { role: "alert" });
  const dialog = el("dialog.card", { onclose: () => dialog.remove(), ariaLabel: person });

  async function change(method, query, done) {
    try {
      await call(method, "people", { query: { person, ...query } });
    } catch (error) {
      return (problem.textContent = sentence(error.message));
    }
    dialog.close();
    toast(done);
    galleryChanged();
    await onChange();
  }

  const erase = (what, query) => () => confirm(`Erase ${what} for good?`) && change("DELETE", query, `Erased ${what}.`);
  const photoTile = ({ id, image, view }) =>
    el(
      "div.tile",
      portrait({ photo: id }),
      el("strong", { title: image }, image.split(/[\\/]/).pop() || "uploaded"),
      el("span.soft", view),
      photos.length > 1 && el("button.danger", { onclick: erase(`this photo of ${person}`, { photo: id }) }, "Forget photo"),
    );
  dialog.append(
    el(
      "div.stack",
      form(() => change("PATCH", { name: name.value }, `Renamed ${person} to ${name.value}.`), name, el("button", "Rename")),
      problem,
      el("div.tiles", photos.map(photoTile)),
      el("div.row", el("button.danger", { onclick: erase(person, {}) }, "Forget this person"), el("span.grow"), el("button", { onclick: () => dialog.close() }, "Close")),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
