// Selecting words with the mouse: the browser's own way in text, and by the words' boxes on a page.

import { byId } from "./dom.js";

/** @typedef {import("./viewer.js").Viewer} Viewer */

const DRAG = 4; // pixels; less is a click, which must change nothing
const REACH = 30; // pixels from the nearest word, at which a selection may start

/** @param {Viewer} viewer @param {(span: Span) => void} onSelect */
export function watchSelections(viewer, onSelect) {
  const holder = byId("parts");
  holder.addEventListener("mousedown", (down) => {
    if (down.button !== 0) return;
    const first = nearestWord(viewer, down, REACH);
    /** @type {Span | undefined} */
    let span = first && down.detail > 1 ? { start: first[0], end: first[1] } : undefined;
    const listening = new AbortController();

    /** @param {MouseEvent} move */
    function extend(move) {
      const last = nearestWord(viewer, move, Number.POSITIVE_INFINITY);
      if (!first || !last || Math.hypot(move.x - down.x, move.y - down.y) < DRAG) return;
      span = { start: Math.min(first[0], last[0]), end: Math.max(first[1], last[1]) };
      viewer.mark("selection", [{ place: { ...span, boxes: wordBoxes(viewer, span) }, kind: "selecting" }]);
    }

    function finish() {
      listening.abort();
      const selected = span ?? selectedText(viewer);
      viewer.mark("selection", []);
      if (selected) onSelect(selected);
    }

    if (first) document.addEventListener("mousemove", extend, { signal: listening.signal });
    document.addEventListener("mouseup", finish, { signal: listening.signal });
  });
}

/** @param {Viewer} viewer @param {MouseEvent} event @param {number} reach */
function nearestWord(viewer, event, reach) {
  const part = viewer.partOf(document.elementFromPoint(event.x, event.y));
  if (!part?.words) return undefined;
  const page = part.node.getBoundingClientRect();
  const [x, y] = [(event.x - page.x) / page.width, (event.y - page.y) / page.height];
  let [nearest, least] = [/** @type {Word | undefined} */ (undefined), reach];
  for (const word of part.words) {
    const [, , left, top, right, bottom] = word;
    const across = Math.max(left - x, x - right, 0) * page.width;
    const down = Math.max(top - y, y - bottom, 0) * page.height;
    // A pointer that runs past the end of a line still means that line. Scanned lines' boxes may overlap.
    const distance = across / 4 + 2 * down + Math.abs(y - (top + bottom) / 2);
    if (distance < least) [nearest, least] = [word, distance];
  }
  return nearest;
}

/** @param {Viewer} viewer @param {Span} span @returns {Box[]} */
function wordBoxes(viewer, span) {
  return viewer.parts.flatMap((part) =>
    (part.words ?? [])
      .filter(([start, end]) => start >= span.start && end <= span.end)
      .map(([, , ...edges]) => /** @type {Box} */ ([part.number + 1, ...edges])),
  );
}

/** A selection may run out of the document, and then only its share inside counts. @param {Viewer} viewer */
function selectedText(viewer) {
  const selection = getSelection();
  if (!selection?.toString().trim()) return undefined;
  const range = selection.getRangeAt(0);
  const touched = viewer.parts.filter(({ text }) => text && range.intersectsNode(text));
  const [first, last] = [touched[0], touched.at(-1)];
  if (!first?.text || !last?.text) return undefined;
  const before = first.text.data.slice(0, range.startContainer === first.text ? range.startOffset : 0);
  const through = last.text.data.slice(0, range.endContainer === last.text ? range.endOffset : undefined);
  selection.removeAllRanges();
  return { start: first.start + [...before].length, end: last.start + [...through].length };
}
