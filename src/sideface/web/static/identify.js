// Drop in photos; see each face beside its candidates, correct its landmarks, confirm a match.

import { call, enrolFace, loadPhoto } from "./api.js";
import { dropZone, el, form, galleryChanged, latestOnly, portrait, sentence, toast } from "./dom.js";
import { editor } from "./editor.js";

const VIEWS = { frontal: "Frontal", left: "Facing left", right: "Facing right" };

export function identifyView() {
  const results = el("div.stack");
  const zone = dropZone("Drop photos here to identify them", "or choose files. Any pose, any number of faces.", async (files) => {
    const cards = files.map((file) => el("section.card.stack", el("h2", file.name), el("p.soft", "Looking…")));
    results.replaceChildren(...cards);
    for (const [i, file] of files.entries()) if (cards[i].isConnected) await fill(cards[i], file);
  });
  return { node: el("div.stack", zone, results) };
}

async function fill(card, file) {
  const body = [];
  try {
    const { faces } = await call("POST", "identify", { form: { photo: file } });
    const pages = {};
    for (const [index, face] of (faces.length ? faces : [null]).entries()) {
      const page = face?.page ?? 1;
      pages[page] ??= await loadPhoto("POST", "preview", { query: { page }, form: { photo: file } });
      body.push(faceRow(file, pages[page], face, index));
    }
  } catch (error) {
    body.push(el("p.bad", { role: "alert" }, sentence(error.message)));
  }
  card.replaceChildren(card.firstChild, ...body);
}

function faceRow(file, photo, face, index) {
  const verdict = el("div.stack.verdict", { ariaLive: "polite" });
  let landmarks;

  async function enrol(person) {
    const result = await enrolFace({ photo: file, person, landmarks, face: index });
    toast(result.status === "unchanged" ? `${result.person} already has this photo.` : `Added this photo to ${result.person}.`);
    galleryChanged();
  }

  const rank = latestOnly(
    (points) => {
      landmarks = JSON.stringify(points);
      return call("POST", "identify", { form: { photo: file, landmarks } }).catch((error) => ({ error: error.message }));
    },
    ({ faces, error }) => verdict.replaceChildren(...(error ? [el("p.bad", sentence(error))] : ranking(faces[0], enrol))),
  );
  verdict.append(...(face ? ranking(face, enrol) : [el("h3.doubt", "No face found"), el("p.soft", "If there is one, place its eye, nose, mouth and chin.")]));
  const { node } = editor(photo, face, rank);
  // Hand-placed landmarks always mean a file's first page.
  if (face?.page > 1) node.replaceChildren(el("div.editor", node.querySelector("canvas")), el("p.soft", `Page ${face.page}`));
  return el("div.face", node, verdict);
}

function ranking(face, enrol) {
  const needs = face.threshold === null ? "" : ` A name needs a score of ${face.threshold.toFixed(1)}, the mark on each bar.`;
  const name = el("input.grow", { required: true, placeholder: "Somebody else’s name", ariaLabel: "Somebody else’s name" });
  return [
    el(
      "div",
      face.match === null ? el("h3.doubt", "Unknown") : el("h3.good", face.match),
      el("p.soft", `${VIEWS[face.view]}${face.hand_placed ? ", your landmarks" : ""}. ${face.reason ? sentence(face.reason) : ""}${needs}`),
    ),
    el("div.tiles", face.candidates.map((candidate) => candidateTile(candidate, face, enrol))),
    form(() => enrol(name.value), name, el("button", "Enrol this face")),
  ];
}

function candidateTile({ person, score }, face, enrol) {
  const isMatch = person === face.match;
  const bar = el("i");
  bar.style.width = `${Math.min(Math.max((50 * score) / (face.threshold ?? 5), 0), 100)}%`;
  return el(
    isMatch ? "div.tile.named" : "div.tile",
    portrait({ person }),
    el("strong", { title: person }, person),
    el("div", el("span.soft.score", `score ${score.toFixed(1)}`), el("div.meter", bar)),
    el(isMatch ? "button.primary" : "button", { onclick: () => enrol(person), ariaLabel: `Confirm that this is ${person}` }, "Confirm"),
  );
}
