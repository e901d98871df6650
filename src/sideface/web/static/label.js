// Go through a data set, correcting each photo's landmarks and saving them to its CSV.

import { call, loadPhoto, sentence } from "./api.js";
import { el } from "./dom.js";
import { editor, newEdits } from "./editor.js";
import { button, counted, go, once } from "./parts.js";
import { act, answer, kept, set, state } from "./state.js";

export const hasUnsavedLabels = () => [...state.views].some(([key, own]) => key.startsWith("label ") && own.edits?.earlier.length);

export function labelView(place) {
  return once(answer("labels"), ({ table, done }) => {
    const number = Math.min(place ? Number(place) - 1 : done.lastIndexOf(true) + 1, done.length - 1);
    if (!place) history.replaceState(null, "", `#/label/${number + 1}`);
    const summary = el("p.soft", `${done.filter(Boolean).length} of ${done.length} saved in ${table}.`);
    const step = (label, by) => button(label, () => go(`label/${number + by + 1}`), { disabled: !(number + by in done) });
    const moves = [step("Back", -1), step("Skip", 1)];
    return once(answer(`labels/${number}`), (item) => {
      const heading = el("div", el("h2", item.person), el("p.soft", `${item.image} · photo ${number + 1} of ${done.length}`));
      if (item.error) return el("div.card.stack", heading, el("p.bad", sentence(item.error)), el("div.row", moves), summary);
      return once(answer(`labels/${number}/photo`, {}, { fetcher: loadPhoto, lasting: true }), (photo) => {
        // Moved points are kept for each photo until they are saved, also past a Skip.
        const own = kept(`label ${number}`, { chosen: 0 });
        const face = item.faces[own.chosen] ?? null;
        if (!own.edits?.earlier.length) own.edits = newEdits(face);
        const [isEdited, isSaved] = [own.edits.earlier.length > 0, done[number] && own.chosen === 0];
        const save = async () => {
          if (!(await act("Saving…", () => call("PUT", `labels/${number}`, { json: own.edits.points }).then(() => `Saved photo ${number + 1}`)))) return;
          set(own, { edits: null, chosen: 0 });
          if (number + 1 in done) go(`label/${number + 2}`);
        };
        const standing = isEdited ? el("p.doubt", "Your changes are not saved yet.") : isSaved ? el("p.good", "These points are saved.") : el("p", face ? "These points are automatic, and not saved yet." : "No face was found.");
        const other = button(`Next of ${counted(item.faces.length, "face")}`, () => set(own, { chosen: (own.chosen + 1) % item.faces.length }), { key: "other", disabled: isEdited });
        const actions = [button("Save and go on", save, { kind: "primary", disabled: !Object.keys(own.edits.points).length, "aria-keyshortcuts": "S", title: "Key: S" }), moves, item.faces.length > 1 && other];
        return el("div.card.face.large", editor(photo, face, own.edits), el("div.stack", heading, standing, el("div.row", actions), summary));
      });
    });
  });
}
