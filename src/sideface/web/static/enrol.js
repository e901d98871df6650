// Drop in photos, check the names, and enrol them.

import { call } from "./api.js";
import { el } from "./dom.js";
import { whoIs } from "./naming.js";
import { button, counted, dropZone, field, form, link } from "./parts.js";
import { thumbnail } from "./pictures.js";
import { act, answer, ask, kept, set, state } from "./state.js";

/** Asks first if the face looks unlike the person's others. Gives undefined if the user says no. */
export async function enrolFace(form, who) {
  const named = who.person_id ? who : { person: who.name, new: true };
  try {
    return await call("POST", "enroll", { form: { ...form, ...named } });
  } catch (error) {
    if (!error.text.includes("--allow-mixed")) throw error;
    const body = () => [el("p", error.message), el("div.compare", thumbnail(form.photo))];
    if (await ask("Add this face anyway?", body, [{ label: "Yes, it is them", value: true }])) return enrolFace({ ...form, allow_mixed: true }, who);
  }
}

export function enrolView() {
  const own = kept("enrol", { rows: [], everyone: "", count: 0 });
  const add = (files) => set(own, { rows: [...own.rows, ...files.map(({ file, folder }) => ({ key: own.count++, file, name: folder ?? file.name.replace(/\.[^.]+$/, "") }))] });
  const open = own.rows.filter((row) => !row.result);
  // One name for all stands in for the others while it is there, and never overwrites them.
  const nameOf = (row) => (own.everyone.trim() || row.name).trim();

  const enrolAll = () =>
    act("Enrolling…", async () => {
      const people = new Map();
      for (const [i, row] of open.entries()) {
        set(state, { busy: `Enrolling ${i + 1} of ${open.length}…` });
        const name = nameOf(row);
        try {
          if (!people.has(name)) people.set(name, await whoIs(name, [thumbnail(row.file)]));
          const result = people.get(name) && (await enrolFace({ photo: row.file }, people.get(name)));
          if (result) people.set(name, { person_id: result.person_id });
          set(row, { result, error: result ? null : "Not enrolled." });
        } catch (error) {
          if (!error.status) throw error;
          set(row, { error: error.message });
        }
      }
      const count = (test) => open.filter((row) => row.result && test(row.result.status)).length;
      const before = count((status) => status === "unchanged");
      if (open.every((row) => row.result)) own.everyone = "";
      return `${count((status) => status !== "unchanged")} of ${counted(open.length, "photo")} enrolled${before ? `; ${before} had been already` : ""}`;
    });

  const card = (row) =>
    el(
      "div.card.stack",
      { key: row.key },
      el("div.pair", thumbnail(row.file), el("div.stack", el("p.soft", row.file.name), button("Remove", () => set(own, { rows: own.rows.filter((each) => each !== row) }), { "aria-label": `Remove ${row.file.name} from this list` }))),
      row.result ? standing(row) : [own.everyone.trim() ? el("p", own.everyone) : field(row, "name", `The person in ${row.file.name}`), row.error && el("p.bad", row.error, " Under Identify you can pick a face or place its points.")],
    );
  return el(
    "div.stack",
    el("h2", "Enrol"),
    dropZone("Drop photos here to enrol them", "or choose files. Each file’s name is taken as the person’s; you can change it first.", add),
    open.length > 0 && form(enrolAll, open.length > 1 || own.everyone ? field(own, "everyone", "One name for all of them") : null, el("button.primary", `Enrol ${counted(open.length, "photo")}`)),
    el("div.matches", own.rows.map(card)),
  );
}

/** As it is now, after any undo, rename or erasure. */
function standing(row) {
  const { value: face, error } = answer(`faces/${row.result.face_id}`);
  if (error?.status === 404 || (face && face.source !== "user")) set(row, { result: null });
  return face?.person ? el("p.good", row.result.status === "unchanged" ? "Already enrolled as " : "Enrolled as ", link(`person/${face.person_id}`, face.person)) : el("p.soft", error?.message ?? "…");
}
