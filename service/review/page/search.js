// Searching within the document. The server does it, as the page holds only the parts in view.

import { ask } from "./api.js";
import { byId, inputById, toast } from "./dom.js";

const PAUSE = 120; // milliseconds after a key
const input = inputById("search");

export class Search {
  /** @type {Found} */ #found = { places: [], has_more: false };
  /** @type {Promise<void> | undefined} */ #searching;
  #document = "";
  #words = "";
  #at = 0;
  #viewer;

  /** @param {import("./viewer.js").Viewer} viewer @param {(span: Span) => void} onUse */
  constructor(viewer, onUse) {
    this.#viewer = viewer;
    const use = async () => {
      await this.#search();
      const match = this.#found.places[this.#at];
      if (match) onUse(match);
      if (match) this.reset(this.#document);
    };
    byId("use-match").onclick = use;
    input.oninput = () =>
      setTimeout((typed = "") => typed === input.value && this.#search(), PAUSE, input.value);
    input.onkeydown = (event) => {
      if (event.key === "Escape") this.reset(this.#document);
      if (event.key !== "Enter" || event.isComposing) return;
      if (event.ctrlKey || event.metaKey) use();
      else if (input.value.trim() === this.#words) this.#show(this.#at + (event.shiftKey ? -1 : 1));
      else this.#search();
    };
  }

  /** @param {string} id of the document to search from now on */
  reset(id) {
    this.#document = id;
    input.value = "";
    input.blur();
    this.#search();
  }

  #search() {
    const words = input.value.trim();
    if (words === this.#words) return this.#searching;
    this.#words = words;
    this.#found = { places: [], has_more: false };
    const finding = words
      ? ask(`documents/${this.#document}/search`, { words })
      : Promise.resolve(this.#found);
    this.#searching = finding.then(
      (/** @type {Found} */ found) => {
        if (words !== this.#words) return;
        this.#found = found;
        this.#show(0);
      },
      (error) => toast(`The search failed: ${error.message}.`),
    );
    return this.#searching;
  }

  /** @param {number} at */
  #show(at) {
    const { places, has_more } = this.#found;
    this.#at = places.length ? (at + places.length) % places.length : 0;
    const current = places[this.#at];
    const count = `${this.#at + 1} of ${places.length}${has_more ? "+" : ""}`;
    byId("matches").textContent = current ? count : this.#words && "No match";
    byId("use-match").hidden = !current;
    this.#viewer.mark(
      "search",
      places.map((place) => ({ place, kind: place === current ? "current" : "match" })),
    );
    if (current) this.#viewer.reveal(current);
  }
}
