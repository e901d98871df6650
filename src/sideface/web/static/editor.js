// A face with its landmarks on top, to be dragged or moved with the arrow keys.

import { el } from "./dom.js";
import { button } from "./parts.js";
import { set } from "./state.js";

const LABELS = { left_eye: "left eye", right_eye: "right eye", eye: "eye", nose: "nose tip", mouth: "mouth", chin: "chin" };
// Where fresh points start, from the middle of the view, in shares of its side.
const POSES = {
  "Facing left": { eye: [-0.04, -0.12], nose: [-0.17, 0], mouth: [-0.12, 0.12], chin: [-0.1, 0.25] },
  "Frontal": { left_eye: [-0.11, -0.12], right_eye: [0.11, -0.12], nose: [0, 0], mouth: [0, 0.12], chin: [0, 0.25] },
  "Facing right": { eye: [0.04, -0.12], nose: [0.17, 0], mouth: [0.12, 0.12], chin: [0.1, 0.25] },
};
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const shown = (face) => Object.fromEntries(Object.entries(face?.landmarks ?? {}).filter(([name]) => name in LABELS));

/** The points as they stand, as they stood before each move, and as they were first. */
export const newEdits = (face) => ({ points: shown(face), earlier: [], first: shown(face) });

/** How many quarter turns clockwise the face lies. */
export function quarterTurns({ landmarks: { bridge, eye, left_eye, chin } }) {
  const top = bridge ?? eye ?? left_eye;
  return top && chin ? (Math.round(Math.atan2(top[0] - chin[0], chin[1] - top[1]) / (Math.PI / 2)) + 4) % 4 : 0;
}

/** The handlers of a thing at `point`, whose parent shows `width` pixels of the photo. */
export function dragging(point, width, onMove, onStart = () => {}) {
  return {
    onpointerdown: (down) => {
      const [node, scale] = [down.currentTarget, width / down.currentTarget.parentNode.clientWidth];
      let hasMoved = false;
      const move = (event) => {
        if (!hasMoved) (hasMoved = true), onStart();
        onMove([point[0] + (event.clientX - down.clientX) * scale, point[1] + (event.clientY - down.clientY) * scale]);
      };
      node.setPointerCapture(down.pointerId);
      node.addEventListener("pointermove", move);
      node.addEventListener("lostpointercapture", () => node.removeEventListener("pointermove", move), { once: true });
    },
    onkeydown: (event) => {
      if (!(event.key in KEYS)) return;
      event.preventDefault();
      if (!event.repeat) onStart();
      onMove(point.map((value, axis) => value + (width / 300) * (event.shiftKey ? 10 : 1) * KEYS[event.key][axis]));
    },
  };
}

/** `face` may be null: the whole photo is shown, with no points yet. */
export function editor(photo, face, edits, onChange = () => {}) {
  const [x, y, width, height] = face?.box ?? [0, 0, photo.width, photo.height];
  const side = Math.max(width, height) * (face ? 1.45 : 1);
  const [left, top] = [x + (width - side) / 2, y + (height - side) / 2];
  const share = (length) => `${(100 * length) / side}%`;
  const remember = () => edits.earlier.push(edits.points);
  const show = (points) => (set(edits, { points }), onChange());

  const handle = ([name, point]) => {
    const within = (value, start, limit) => Math.min(Math.max(value, start, -0.2 * limit), start + side, 1.2 * limit);
    const move = ([px, py]) => show({ ...edits.points, [name]: [within(px, left, photo.width), within(py, top, photo.height)] });
    const style = `left:${share(point[0] - left)};top:${share(point[1] - top)}`;
    return el("button.point", { key: name, type: "button", "aria-label": `${LABELS[name]} point`, style, ...dragging(point, side, move, remember) }, el("span", LABELS[name]));
  };
  const pose = ([label, shape]) =>
    button(label, () => {
      remember();
      show(Object.fromEntries(Object.entries(shape).map(([name, [dx, dy]]) => [name, [left + side * (0.5 + dx), top + side * (0.5 + dy)]])));
    });
  const image = el("img", { src: photo.url, alt: "", draggable: false, style: `left:${share(-left)};top:${share(-top)};width:${share(photo.width)}` });
  const hint = face ? "Drag a point to correct it, or Tab to it and use the arrow keys. To start afresh:" : "To place the points yourself, say which way the face looks:";
  const back = [button("Undo the move", () => show(edits.earlier.pop())), button("Back to the first points", () => ((edits.earlier = []), show(edits.first)))];
  return el("div.stack.editing", el(face ? "div.editor" : "div.editor.fresh", image, Object.entries(edits.points).map(handle)), el("p.soft", hint), el("div.row.poses", Object.entries(POSES).map(pose)), edits.earlier.length > 0 && el("div.row.poses", back));
}
