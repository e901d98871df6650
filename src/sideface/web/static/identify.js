// Drop in photos; see each face beside its candidates, correct its landmarks, confirm a match.

import { ApiError, call, loadPhoto } from "./api.js";
import { el } from "./dom.js";
import { editor, newEdits } from "./editor.js";
import { enrolFace } from "./enrol.js";
import { nameField } from "./naming.js";
import { button, dropZone } from "./parts.js";
import { portrait } from "./pictures.js";
import { act, kept, set, state } from "./state.js";

const VIEWS = { frontal: "Frontal", left: "Facing left", right: "Facing right" };

export function identifyView() {
  const own = kept("identify", { photos: [], count: 0 });
  const add = (files) => set(own, { photos: [...files.map(({ file }) => ({ key: own.count++, file, pages: {} })), ...own.photos] });
  const next = own.photos.find((photo) => photo.revision !== state.revision);
  if (next && !own.isLooking) {
    own.isLooking = true;
    look(next).then(() => set(own, { isLooking: false }));
  }
  const remove = (photo) => {
    for (const { url } of Object.values(photo.pages)) URL.revokeObjectURL(url);
    set(own, { photos: own.photos.filter((each) => each !== photo) });
  };
  const card = (photo) =>
    el(
      "section.card.stack",
      { key: photo.key },
      el("div.row", el("h3.grow", photo.file.name), button("Remove", () => remove(photo), { "aria-label": `Remove ${photo.file.name} from this list` })),
      photo.error ? el("p.bad", { role: "alert" }, photo.error) : (photo.faces?.map((each, index) => faceRow(photo, each, index)) ?? el("p.soft", "Looking…")),
    );
  return el("div.stack", el("h2", "Identify"), dropZone("Drop photos here to identify them", "or choose files. Any pose, any number of faces. They are not kept unless you confirm one.", add), own.photos.map(card));
}

const identify = (file, landmarks) => call("POST", "identify", { query: { ids: true }, form: { photo: file, landmarks } });
const placed = ({ edits }) => (edits.earlier.length ? JSON.stringify(edits.points) : undefined);

/** Again after each change of the gallery, so that no name here is stale. */
async function look(photo) {
  photo.revision = state.revision;
  try {
    const { faces } = await identify(photo.file);
    for (const page of new Set([1, ...faces.map((face) => face.page)])) photo.pages[page] ??= await loadPhoto("POST", "preview", { query: { page }, form: { photo: photo.file } });
    photo.faces ??= (faces.length ? faces : [null]).map((found) => ({ found, edits: newEdits(found) }));
    for (const [index, each] of photo.faces.entries()) {
      each.found &&= faces[index];
      await rank(photo, each);
    }
    photo.error = null;
  } catch (error) {
    photo.error = error.message;
  }
}

async function rank(photo, each) {
  const landmarks = placed(each);
  const result = landmarks ? await identify(photo.file, landmarks).catch((error) => ({ error: error.message })) : { faces: [each.found] };
  if (landmarks === placed(each)) set(each, { face: result.faces?.[0], error: result.error, ranked: landmarks });
}

function faceRow(photo, each, index) {
  const { found, face, edits } = each;
  const onChange = () => {
    clearTimeout(each.timer);
    each.timer = setTimeout(() => rank(photo, each), 150);
  };
  const confirm = (who) =>
    act("Saving…", async () => {
      const landmarks = placed(each);
      // A face that is stored already gets the new name in place of its old one.
      const named = face.face_id && (await call("POST", "name", { json: { faces: [face.face_id], ...who } }));
      if (named && !landmarks) return named;
      const whom = named ? { person_id: (await call("GET", `faces/${face.face_id}`)).person_id } : who;
      const result = await enrolFace({ photo: photo.file, landmarks, face: landmarks ? undefined : index }, whom);
      return result && `Added this face to ${result.person}`;
    });
  const verdict = each.error ? el("p.bad", each.error) : face ? ranking(face, confirm) : [el("h4.doubt", "No face found"), el("p.soft", "If there is one, place its eye, nose, mouth and chin.")];
  const name = (face || each.error) && nameField(`identify ${photo.key} ${index}`, "Somebody else’s name", (who) => face && confirm(who), { submit: "Enrol this face" });
  // Hand-placed landmarks always mean a file's first page.
  const picture = editor(photo.pages[found?.page ?? 1], found, edits, onChange);
  return el("div.face", { key: index }, found?.page > 1 ? el("div.stack", el("div", { inert: true }, picture.children[0]), el("p.soft", `Page ${found.page}`)) : picture, el("div.stack.verdict", verdict, name));
}

function ranking(face, confirm) {
  const needs = face.threshold === null ? "" : ` A name needs a score of ${face.threshold.toFixed(1)}, the mark on each bar.`;
  const reason = face.is_confirmed ? "You have confirmed this." : face.reason ? new ApiError(200, face.reason).message : "";
  const tile = ({ person, person_id, cover, score }) => {
    const isMatch = person === face.match;
    const bar = el("i", { style: `width:${Math.min(Math.max((50 * score) / (face.threshold ?? 5), 0), 100)}%` });
    const action = button(isMatch && face.is_confirmed ? "Confirmed" : "Confirm", () => confirm({ person_id }), { key: "confirm", kind: isMatch ? "primary" : "", disabled: isMatch && face.is_confirmed, "aria-label": `Confirm that this is ${person}` });
    return el(isMatch ? "div.tile.named" : "div.tile", { key: person_id }, portrait(cover), el("strong", person), el("div", el("span.soft.score", `score ${score.toFixed(1)}`), el("div.meter", bar)), action);
  };
  return [
    el("div", { "aria-live": "polite" }, el(face.match === null ? "h4.doubt" : "h4.good", face.match ?? "Unknown"), el("p.soft", `${VIEWS[face.view]}${face.hand_placed ? ", your landmarks" : ""}. ${reason}${needs}`)),
    el("div.tiles", face.candidates.map(tile)),
  ];
}
