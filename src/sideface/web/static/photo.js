// A whole photo or a clip's moment, upright, with a box and a name on every face.

import { call, loadPhoto } from "./api.js";
import { el } from "./dom.js";
import { dragging, editor, newEdits, quarterTurns } from "./editor.js";
import { nameField } from "./naming.js";
import { button, clock, fileName, go, link, once } from "./parts.js";
import { forgetPicture, portrait } from "./pictures.js";
import { act, answer, decide, kept, set } from "./state.js";

const SOURCES = { user: "You named this face.", tag: "Named by a tag in the file.", match: "This is a guess." };

export function photoView(id) {
  const own = kept(`face ${id}`, { time: null, draft: null, edits: null });
  return once(answer(`faces/${id}`), (face) => {
    const picture = answer(`faces/${id}/picture`, { time: own.time }, { fetcher: loadPhoto, lasting: true });
    if (picture.value) own.shown = picture.value;
    const others = answer("faces", { photo: face.photo }).value?.faces ?? [face];
    const isClip = face.start !== null;
    const marked = isClip ? [face].filter(() => own.time === null) : others.filter((each) => each.page === face.page);
    const left = own.edits ? editor(own.shown, face, own.edits) : picture.error ? once(picture) : once({ value: own.shown }, (photo) => stage(photo, face, marked, own));
    return el(
      "div.stack",
      el("div", el("h2", fileName(face.path) || face.title || "An uploaded photo"), [face.path, ...face.copies].map((path) => el("p.soft", path))),
      el("div.whole", el("div.stack", left, isClip && timeline(face, own)), own.edits ? editing(face, own) : own.draft ? adding(face, own) : panel(face, others, own)),
    );
  });
}

/** It turns with the face if the photo lies on its side. */
function stage(photo, chosen, faces, own) {
  const turns = quarterTurns(chosen);
  const [width, height] = turns % 2 ? [photo.height, photo.width] : [photo.width, photo.height];
  const upright = ([x, y]) => [[x, y], [y, photo.width - x], [photo.width - x, photo.height - y], [photo.height - y, x]][turns];
  const stored = ([x, y]) => [[x, y], [photo.width - y, x], [photo.width - x, photo.height - y], [y, photo.height - x]][turns];
  const placed = ([x, y, w, h]) => {
    const [a, b] = [upright([x, y]), upright([x + w, y + h])];
    const shares = [Math.min(a[0], b[0]) / width, Math.min(a[1], b[1]) / height, Math.abs(a[0] - b[0]) / width, Math.abs(a[1] - b[1]) / height];
    return ["left", "top", "width", "height"].map((side, i) => `${side}:${100 * shares[i]}%`).join(";");
  };
  const box = (face) => {
    const name = face.person ? face.person + (face.source === "match" ? "?" : "") : "Unnamed";
    const kind = face.source === "match" ? ".guess" : face.person ? ".sure" : "";
    const onclick = (event) => (event.preventDefault(), location.replace(`#/face/${face.id}`));
    return el(`a.box${kind}`, { key: face.id, href: `#/face/${face.id}`, style: placed(face.box), onclick, "aria-current": face.id === chosen.id ? "true" : null }, el("span", name));
  };
  const moveTo = (point) => set(own.draft, { middle: stored(point) });
  const onclick = ({ target, clientX, clientY, currentTarget }) => {
    const frame = currentTarget.getBoundingClientRect();
    if (own.draft && !target.matches(".draft")) moveTo([((clientX - frame.left) * width) / frame.width, ((clientY - frame.top) * height) / frame.height]);
  };
  const drawn = (node) => own.draft && !own.draft.isFocused && ((own.draft.isFocused = true), node.focus());
  const draft = own.draft && el("button.box.draft", { type: "button", "aria-label": "The new face’s box", style: placed(boxOf(own.draft)), drawn, ...dragging(upright(own.draft.middle), width, moveTo) });
  const image = el("img", { src: photo.url, alt: "The whole photo", style: `width:${(100 * photo.width) / width}%;rotate:${-90 * turns}deg` });
  return el("div.stage", { style: `aspect-ratio:${width}/${height};max-width:${(76 * width) / height}vh`, onclick }, image, draft || faces.map(box));
}

const boxOf = ({ middle: [x, y], size }) => [x - size / 2, y - size / 2, size, size].map(Math.round);

function timeline(face, own) {
  const onchange = (event) => set(own, { time: Number(event.target.value) });
  const slider = el("input.grow", { type: "range", min: face.start, max: face.end, step: 0.1, "aria-label": "Moment", onchange, drawn: (node) => own.time === null && (node.value = face.moment) });
  return el("div.row", el("span.soft", clock(face.start)), slider, el("span.soft", clock(face.end)), button("Best moment", () => set(own, { time: null }), { disabled: own.time === null }));
}

function panel(face, others, own) {
  const [faces, isStill] = [[face.id], face.start === null && own.shown];
  const dismiss = async () => {
    const next = others.find((each) => each.id !== face.id);
    if (await decide("dismiss", { faces })) next ? location.replace(`#/face/${next.id}`) : go("sort");
  };
  const add = () => set(own, { draft: { middle: [own.shown.width / 2, own.shown.height / 2], size: Math.max(face.box[3], own.shown.width / 25) } });
  return el(
    "div.card.stack",
    { key: "panel" },
    el("div.row.heading", portrait(face.id), el("div.grow", el("h3", face.person ? link(`person/${face.person_id}`, face.person) : "Unnamed"), el("p.soft", SOURCES[face.source] ?? (face.aside ? "It is set aside." : "")))),
    face.person &&
      el(
        "div.row",
        face.source === "match" && button("Confirm", () => decide("name", { faces, person_id: face.person_id }), { kind: "primary", "aria-keyshortcuts": "C" }),
        button("Not this person", () => decide("reject", { faces, person_id: face.person_id }), { "aria-keyshortcuts": "R" }),
      ),
    nameField(`face ${face.id}`, face.person ? "Somebody else’s name" : "Add a name", (who) => decide("name", { faces, ...who }), { faces: [portrait(face.id)], submit: "Save" }),
    face.group && link(`group/${face.group}`, "See its group"),
    el("div.row", button("Not a face", dismiss, { "aria-keyshortcuts": "F" }), isStill && [button("Correct its points", () => set(own, { edits: newEdits(face) })), button("Add a missed face", add)]),
  );
}

function adding(face, own) {
  const oninput = (event) => set(own.draft, { size: Math.exp(event.target.value) });
  const save = async () => (await decide("faces", { photo: face.photo, page: face.page, box: boxOf(own.draft) })) && set(own, { draft: null });
  return el(
    "div.card.stack",
    { key: "adding" },
    el("p", "Click the face, drag the box, or move it with the arrow keys."),
    el("label.row", "Size", el("input.grow", { type: "range", min: Math.log(12), max: Math.log(Math.max(own.shown.width, own.shown.height)), step: 0.05, oninput, drawn: (node) => own.draft && (node.value = Math.log(own.draft.size)) })),
    el("div.row", button("Add this face", save, { kind: "primary" }), button("Cancel", () => set(own, { draft: null }))),
  );
}

function editing(face, own) {
  const save = (json) => async () => {
    if (!(await act("Saving…", () => call("PUT", `faces/${face.id}/landmarks`, { json })))) return;
    forgetPicture(face.id);
    set(own, { edits: null });
  };
  return el(
    "div.card.row",
    { key: "editing" },
    button("Save the points", save(own.edits.points), { kind: "primary", disabled: !own.edits.earlier.length }),
    face.hand_placed && button("Detect them anew", save({})),
    button("Cancel", () => set(own, { edits: null })),
  );
}
