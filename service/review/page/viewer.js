// The document, as pages or as text. Only the parts in view are fetched, so its length costs nothing.

import { ask, request } from "./api.js";
import { byId, element } from "./dom.js";

/**
 * @typedef {{place: Span & {boxes: Box[]}, kind: string, key?: string}} Mark
 * @typedef {{number: number, start: number, node: HTMLElement, marks: HTMLElement,
 *   loading?: Promise<void>, words?: Word[], text?: Text}} Part
 */

const SETTLING = 60; // milliseconds
const NARROW = 0.6; // width over height, of a till roll
const scroller = byId("scroller");
const holder = byId("parts");

export class Viewer {
  /** @type {Part[]} */ parts = [];
  /** @type {DocumentView | null} */ #document = null;
  /** @type {Map<string, Mark[]>} */ #layers = new Map();
  /** @type {Place | null} */ #target = null;
  #asPages = false;
  #zoom = 1;
  /** @type {Set<Element>} */ #inView = new Set();
  #settling = 0;
  #observer = new IntersectionObserver((entries) => this.#loadInView(entries), {
    root: scroller,
    rootMargin: "400px",
  });

  constructor() {
    new ResizeObserver(() => this.#drawAll()).observe(holder);
    scroller.addEventListener("scroll", () => this.#showPosition());
  }

  /** @param {DocumentView} shown @param {boolean} asPages */
  show(shown, asPages = shown.has_pages) {
    if (shown.id !== this.#document?.id) this.#target = null;
    this.#document = shown;
    this.#asPages = asPages;
    this.#observer.disconnect();
    this.#inView.clear();
    this.parts = shown.edges.slice(0, -1).map((start, number) => {
      const marks = element("div", { className: "marks" });
      return { number, start, marks, node: element("div", { className: "part" }, marks) };
    });
    holder.className = asPages ? "pages" : shown.has_columns ? "text columns" : "text";
    for (const property of ["--shape", "--width"]) holder.style.removeProperty(property);
    holder.replaceChildren(...this.parts.map((part) => part.node));
    for (const part of this.parts) this.#observer.observe(part.node);
    scroller.scrollTo(0, 0);
    byId("fallback").hidden = true;
    byId("view").hidden = !shown.has_pages;
    byId("view-name").textContent = asPages ? "Text" : "Pages";
    this.#showPosition();
    if (this.#target) this.reveal(this.#target);
  }

  toggle() {
    if (this.#document?.has_pages) this.show(this.#document, !this.#asPages);
  }

  /** @param {number} factor */
  zoom(factor) {
    this.#zoom = Math.min(4, Math.max(0.4, this.#zoom * factor));
    holder.style.setProperty("--zoom", String(this.#zoom));
    this.#drawAll();
    this.#scrollToTarget();
  }

  /** @param {number} screens */
  scroll(screens) {
    scroller.scrollBy(0, screens * 0.9 * scroller.clientHeight);
  }

  /** @param {string} layer @param {Mark[]} marks they take the place of that layer's */
  mark(layer, marks) {
    this.#layers.set(layer, marks);
    this.#drawAll();
  }

  /** @param {Place} place */
  async reveal(place) {
    const part = this.parts[place.part];
    if (!part) return;
    this.#target = place;
    if (!part.loading) part.node.scrollIntoView();
    // Text above it would push it away as it arrives.
    const above = this.#asPages ? undefined : this.parts[place.part - 1];
    await Promise.all([this.#load(part), above && this.#load(above)]);
    if (this.#target === place) this.#scrollToTarget();
  }

  /** @param {Node | null} node */
  partOf(node) {
    return this.parts.find((part) => part.node.contains(node));
  }

  #scrollToTarget() {
    const part = this.#target && this.parts[this.#target.part];
    const [first] = part && this.#target ? this.#marksFor(part, { place: this.#target, kind: "" }) : [];
    if (!part || !first) return;
    part.marks.append(first);
    const [own, view] = [first.getBoundingClientRect(), scroller.getBoundingClientRect()];
    const isInView = own.top > view.top + 20 && own.bottom < view.bottom - 90;
    first.scrollIntoView({ block: isInView ? "nearest" : "center", inline: "nearest" });
    first.remove();
  }

  /** Pages that only fly past are not fetched, or decisions would wait behind them.
   * @param {IntersectionObserverEntry[]} entries */
  #loadInView(entries) {
    for (const { target, isIntersecting } of entries) this.#inView[isIntersecting ? "add" : "delete"](target);
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      for (const part of this.parts) if (this.#inView.has(part.node)) this.#load(part);
    }, SETTLING);
  }

  /** @param {Part} part */
  #load(part) {
    const [shown, asPages] = [this.#document, this.#asPages];
    part.loading ??= this.#fill(part, `documents/${shown?.id}`).catch((error) => {
      part.loading = undefined;
      if (!shown || !part.node.isConnected) return;
      if (asPages) this.show(shown, false);
      const textContent = `${asPages ? "Showing its text" : "Some of the text is missing"}: ${error.message}.`;
      Object.assign(byId("fallback"), { hidden: false, textContent });
    });
    return part.loading;
  }

  /** @param {Part} part @param {string} path */
  async #fill(part, path) {
    /** @type {[PartView, HTMLImageElement | false]} */
    const [content, image] = await Promise.all([
      ask(`${path}/parts/${part.number}`),
      this.#asPages && picture(`${path}/pictures/${part.number}`, `Page ${part.number + 1}`),
    ]);
    if (!part.node.isConnected) return;
    if (image) {
      const shape = image.naturalWidth / image.naturalHeight;
      part.words = content.words;
      part.node.style.setProperty("--shape", String(shape));
      // The first to arrive stands for those that have not.
      if (!holder.style.getPropertyValue("--shape")) {
        holder.style.setProperty("--shape", String(shape));
        holder.style.setProperty("--width", shape < NARROW ? "440px" : "900px");
      }
    } else {
      part.text = new Text(content.text);
    }
    part.node.prepend(image || element("div", { className: "words" }, part.text ?? null));
    this.#drawAll();
  }

  #drawAll() {
    const marks = [...this.#layers.values()].flat();
    for (const part of this.parts.filter((each) => each.words ?? each.text)) {
      part.marks.replaceChildren(...marks.flatMap((mark) => this.#marksFor(part, mark)));
    }
  }

  /** @param {Part} part @param {Mark} mark */
  #marksFor(part, { place, kind, key }) {
    const end = this.#document?.edges[part.number + 1] ?? 0;
    if (place.end <= part.start || place.start >= end) return [];
    const boxes = this.#asPages
      ? place.boxes.filter(([page]) => page === part.number + 1)
      : boxesInText(part, place);
    return boxes.map(([, left, top, right, bottom], index) => {
      const node = element("div", { className: `mark ${kind}` });
      const edges = { left, top, width: right - left, height: bottom - top };
      for (const [name, share] of Object.entries(edges)) node.style.setProperty(name, `${100 * share}%`);
      if (key && index === 0) node.dataset.key = key;
      return node;
    });
  }

  #showPosition() {
    const middle = scroller.getBoundingClientRect().top + scroller.clientHeight / 2;
    const page = 1 + this.parts.findLastIndex((part) => part.node.getBoundingClientRect().top <= middle);
    const isPaged = this.#document?.has_pages && this.parts.length > 1;
    byId("position").textContent = isPaged ? `Page ${Math.max(1, page)} of ${this.parts.length}` : "";
  }
}

/** Fetched by script, since an element would not send the token. @param {string} path @param {string} alt */
async function picture(path, alt) {
  const src = URL.createObjectURL(await (await request(path)).blob());
  const image = element("img", { src, alt });
  await image.decode().finally(() => URL.revokeObjectURL(src));
  return image;
}

/** One for each line. @param {Part} part @param {Span} span @returns {Box[]} */
function boxesInText({ text, start, node }, span) {
  if (!text) return [];
  // The server counts code points, and the browser UTF-16 units.
  const points = [...text.data];
  const unitsTo = (/** @type {number} */ offset) =>
    points.slice(0, Math.max(0, offset - start)).join("").length;
  const range = new Range();
  range.setStart(text, unitsTo(span.start));
  range.setEnd(text, unitsTo(span.end));
  const { x, y, width, height } = node.getBoundingClientRect();
  return [...range.getClientRects()]
    .filter((line) => line.width > 1)
    .map((line) => [
      0,
      (line.left - x) / width,
      (line.top - y) / height,
      (line.right - x) / width,
      (line.bottom - y) / height,
    ]);
}
