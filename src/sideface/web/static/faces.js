// A grid of faces, with what can be decided about many at once.

import { el } from "./dom.js";
import { askName } from "./naming.js";
import { clock, fileName, once, pager } from "./parts.js";
import { portrait } from "./pictures.js";
import { onGridKey, selection } from "./selection.js";
import { answer, decide, kept } from "./state.js";

export const FACES_A_PAGE = 240;

export const nameAs = (label, key) => [
  label,
  key,
  async (faces) => {
    const who = await askName("Who is this?", faces.slice(0, 4).map(portrait));
    return who && decide("name", { faces, ...who });
  },
];
export const setAside = ["Set aside", "X", (faces) => decide("aside", { faces })];
export const dismiss = ["Not a face", "F", (faces) => decide("dismiss", { faces })];

export function faceGrid(query, actions, empty) {
  const own = kept(`faces ${JSON.stringify(query)}`, { offset: 0, chosen: new Set() });
  return once(answer("faces", { ...query, offset: own.offset, limit: FACES_A_PAGE }), ({ total, faces }) => {
    const { box, bar } = selection(own, faces);
    const tile = (face) => {
      const name = (fileName(face.path) || face.title || "Photo") + (face.start === null ? "" : `, ${clock(face.start)}–${clock(face.end)}`);
      return el(
        "div.tile",
        { key: face.id },
        el("label", portrait(face.id), box(face, `Select ${name}`)),
        el("a.caption", { href: `#/face/${face.id}`, title: face.path }, name),
      );
    };
    const pages = pager(own, total, FACES_A_PAGE);
    return faces.length ? el("div.stack", bar("face", actions), el("div.tiles", { onkeydown: onGridKey }, faces.map(tile)), pages) : el("p.card.soft", empty);
  });
}
