// Go through a data set, correcting each photo's landmarks and saving them to its CSV.

import { call, loadPhoto } from "./api.js";
import { el, latestOnly, sentence, toast } from "./dom.js";
import { editor } from "./editor.js";

export function labelView() {
  const node = el("section.card");
  let done, table;

  const open = latestOnly(
    async (number) => {
      const item = await call("GET", `labels/${number}`);
      return { number, item, photo: item.error ? null : await loadPhoto("GET", `labels/${number}/photo`) };
    },
    ({ number, item, photo }) => {
      const stage = photo && editor(photo, item.faces[0] ?? null, () => (save.disabled = false));
      const go = (label, step) => el("button", { disabled: !(number + step in done), onclick: () => open(number + step) }, label);
      const save = el("button.primary", { disabled: !item.faces.length }, "Save and go on");
      save.onclick = async () => {
        await call("PUT", `labels/${number}`, { json: stage.points() });
        done[number] = true;
        if (!(number + 1 in done)) toast("Saved. That was the last photo.");
        await open(Math.min(number + 1, done.length - 1));
      };
      const state = done[number] ? "These points are saved." : item.faces.length ? "These points are automatic, and not saved yet." : "No face was found.";
      const panel = el(
        "div.stack",
        el("div", el("h3", item.person), el("p.soft", `${item.image} · photo ${number + 1} of ${done.length}`)),
        item.error ? el("p.bad", sentence(item.error)) : el(done[number] ? "p.good" : "p", state),
        el("div.row", save, go("Back", -1), go("Skip", 1)),
        el("p.soft", `${done.filter(Boolean).length} of ${done.length} saved in ${table}, which “sideface fit” reads.`),
      );
      node.replaceChildren(el("div.face.large", stage?.node ?? el("div"), panel));
      save.focus({ preventScroll: true });
    },
  );

  async function shown() {
    if (done) return;
    ({ done, table } = await call("GET", "labels"));
    await open(Math.max(done.indexOf(false), 0));
  }

  return { node, shown };
}
