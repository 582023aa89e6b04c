// The open document and its cells: what each action does. A cell changes only once the server has stored it.

import { ask, request } from "./api.js";
import { answerOf, card, choicesOf, isInAnswer, isSameAnswer, warningOf } from "./cells.js";
import { byId, inputById, toast } from "./dom.js";
import { Search } from "./search.js";
import { watchSelections } from "./selecting.js";
import { Viewer } from "./viewer.js";

/** @typedef {{document: string, cell: number, reviews: string[]}} Step what one undo takes back */

const TIME_TO_NOTICE = 1000; // milliseconds in which a suggestion that has just changed cannot be confirmed
const MOST_STEPS = 200;
const REASONS = { begun: "Half done", random: "Drawn at random", instructive: "Teaches most", unsure: "" };

export class Review {
  viewer = new Viewer();
  /** @type {DocumentView | null} */ document = null;
  /** @type {Mode} */ mode = new URLSearchParams(location.search).has("unsure") ? "unsure" : "teach";
  /** @type {Step[]} */ #steps = JSON.parse(sessionStorage.getItem("steps") ?? "[]");
  /** @type {Set<number>} cells whose suggestion has changed since the document opened */ #new = new Set();
  /** @type {Promise<unknown>} */ #queue = Promise.resolve();
  #search = new Search(this.viewer, (span) => this.act(() => this.select(span)));
  #tab = String(Math.random());
  #at = 0;
  #shownChoice = -1;
  #isTouched = false;
  #changedAt = Number.NEGATIVE_INFINITY;
  #onDone;

  /** @param {(error?: Error) => void} onDone hears how each action ended */
  constructor(onDone) {
    this.#onDone = onDone;
    watchSelections(this.viewer, (span) => this.act(() => this.select(span)));
  }

  get visit() {
    return { tab: this.#tab, mode: this.mode, document: this.document?.id };
  }

  get #cell() {
    return this.document?.cells[this.#at];
  }

  get #openCells() {
    const cells = this.document?.cells ?? [];
    return cells.flatMap((cell, index) =>
      !cell.decided && cell.asked_in.includes(this.mode) ? [index] : [],
    );
  }

  /** Actions run in turn, and none reaches a document that came after its key. @param {() => unknown} action */
  act(action) {
    const meant = this.document?.id;
    this.#queue = this.#queue
      .then(() => meant === this.document?.id && action())
      .then(() => this.#onDone(), this.#onDone);
  }

  /** @param {string} id */
  async open(id) {
    this.#show(await ask(`documents/${encodeURIComponent(id)}`));
  }

  async next(skip = false) {
    this.#show(await ask("next", { ...this.visit, skip }));
  }

  /** @param {Mode} mode */
  async switchTo(mode) {
    this.mode = mode;
    history.replaceState(null, "", `${mode === "unsure" ? "?unsure" : location.pathname}${location.hash}`);
    if (this.#openCells.length) this.#go(this.#openCells[0]);
    else await this.next();
  }

  /** The next document comes while this one is stored. If that fails, this one is back. */
  async finish() {
    const [shown, open] = [this.document, this.#openCells];
    if (!shown || this.#isTooSoon()) return;
    const decisions = open.map((index) => decision(shown, index, shown.cells[index]?.suggested ?? []));
    const [stored, moved] = await Promise.allSettled([
      open.length && this.#store(shown, decisions),
      this.next(),
    ]);
    if (stored.status === "rejected" && this.document !== shown) this.#show(shown);
    for (const outcome of [stored, moved]) if (outcome.status === "rejected") throw outcome.reason;
  }

  async confirm() {
    if (!this.#cell || this.#isTooSoon()) return;
    if (!this.#cell.decided) await this.#decide(this.#cell.suggested);
    this.#advance();
  }

  async none() {
    await this.#decide([]);
    this.#advance();
  }

  /** @param {number} index */
  async pick(index) {
    const cell = this.#cell;
    const place = cell && choicesOf(cell)[index];
    if (!cell || !place || this.#isTooSoon()) return;
    if (cell.type === "list") {
      const apart = answerOf(cell).filter((item) => item.end <= place.start || place.end <= item.start);
      await this.#decide(isInAnswer(cell, place) ? apart : [...apart, place]);
      return;
    }
    await this.#decide([place]);
    if (this.#cell && !warningOf(this.#cell)) this.#advance();
  }

  /** @param {Span} span */
  select({ start, end }) {
    const items = this.#cell?.type === "list" ? answerOf(this.#cell) : [];
    return this.#decide([...items, { start, end }], true);
  }

  async undo() {
    const step = this.#steps.at(-1);
    if (!step) return toast("There is nothing to undo.");
    await request("undo", { reviews: step.reviews, reviewer: inputById("reviewer").value }).catch((error) => {
      if (error.status === 409) this.#remember([]); // the server has restarted
      throw error;
    });
    this.#remember(this.#steps.slice(0, -1));
    await this.open(step.document);
    this.#isTouched = true;
    this.#go(step.cell);
    toast("Undone.");
  }

  /** @param {number} by */
  move(by) {
    const count = this.document?.cells.length ?? 1;
    this.#isTouched = true;
    this.#go((this.#at + by + count) % count);
  }

  /** Show the cell's next choice where it stands, and after the last one its answer again. @param {number} by */
  preview(by) {
    const choices = this.#cell ? choicesOf(this.#cell) : [];
    this.#isTouched = true;
    this.#go(this.#at, ((this.#shownChoice + by + choices.length + 2) % (choices.length + 1)) - 1);
  }

  /** Take what the guide has learned since, unless the reviewer has begun on what is there. @param {number} version */
  async refresh(version) {
    const shown = this.document;
    if (!shown || shown.version === version) return;
    /** @type {DocumentView} */
    const fresh = await ask(`documents/${shown.id}`);
    if (shown !== this.document) return;
    shown.version = fresh.version;
    let hasMoved = false;
    shown.cells = shown.cells.map((old, index) => {
      const cell = fresh.cells[index] ?? old;
      const isSame = isSameAnswer(old.suggested, cell.suggested);
      if (old.decided || (this.#isTouched && !(isSame && old.runners_up.length === 0))) return old;
      if (!isSame) {
        this.#new.add(index);
        this.#changedAt = performance.now();
        hasMoved ||= index === this.#at;
      }
      return cell;
    });
    if (hasMoved) this.#go(this.#at);
    else this.#render();
  }

  #isTooSoon() {
    const isTooSoon = performance.now() - this.#changedAt < TIME_TO_NOTICE;
    if (isTooSoon) toast("A suggestion has just changed. Look at it, and press again.");
    return isTooSoon;
  }

  /** @param {Span[]} answer @param {boolean} selected */
  async #decide(answer, selected = false) {
    if (!this.document) return;
    this.#isTouched = true;
    await this.#store(this.document, [{ ...decision(this.document, this.#at, answer), selected }]);
    this.#shownChoice = -1;
    this.#render();
  }

  /** @param {DocumentView} shown @param {Decision[]} decisions */
  async #store(shown, decisions) {
    const body = { reviewer: inputById("reviewer").value, decisions };
    /** @type {Stored} */
    const { reviews, cells } = await ask(`documents/${shown.id}/decisions`, body).catch((error) => {
      throw Object.assign(error, { message: `Not saved: ${error.message}` });
    });
    for (const { cell } of decisions)
      Object.assign(shown.cells[cell] ?? {}, { decided: cells[cell]?.decided });
    this.#remember([...this.#steps, { document: shown.id, cell: decisions[0]?.cell ?? 0, reviews }]);
  }

  /** @param {Step[]} steps */
  #remember(steps) {
    this.#steps = steps.slice(-MOST_STEPS);
    sessionStorage.setItem("steps", JSON.stringify(this.#steps));
  }

  /** @param {DocumentView | null} shown */
  #show(shown) {
    const isOther = shown?.id !== this.document?.id;
    this.document = shown;
    this.#isTouched = false;
    this.#changedAt = Number.NEGATIVE_INFINITY;
    this.#new.clear();
    byId("work").hidden = !shown;
    byId("empty").hidden = Boolean(shown);
    const fragment = shown ? `#${shown.id}` : "";
    if (location.hash !== fragment)
      history.pushState(null, "", fragment || location.pathname + location.search);
    if (shown && isOther) {
      Object.assign(byId("name"), { textContent: shown.label, title: shown.label });
      byId("reason").textContent = shown.reason && REASONS[shown.reason];
      this.#search.reset(shown.id);
      this.viewer.show(shown);
    }
    this.#go(this.#openCells[0]);
  }

  #advance() {
    const open = this.#openCells;
    this.#go(open.find((index) => index > this.#at) ?? open[0] ?? this.#at);
  }

  #go(at = 0, shownChoice = -1) {
    this.#at = at;
    this.#shownChoice = shownChoice;
    this.#render();
    byId("cells").children[at]?.scrollIntoView({ block: "nearest" });
    const choices = this.#cell ? choicesOf(this.#cell) : [];
    const place = choices[shownChoice] ?? (this.#cell && answerOf(this.#cell)[0]) ?? choices[0];
    if (place) this.viewer.reveal(place);
  }

  #render() {
    const cells = this.document?.cells ?? [];
    const hadFocus =
      document.activeElement === document.body || byId("cells").contains(document.activeElement);
    const cards = cells.map((cell, index) => {
      const state = {
        isCurrent: index === this.#at,
        isAsked: cell.asked_in.includes(this.mode),
        isNew: this.#new.has(index),
        shownChoice: this.#shownChoice,
      };
      return card(cell, state, {
        confirm: () => this.act(() => this.confirm()),
        none: () => this.act(() => this.none()),
        pick: (choice) => this.act(() => this.pick(choice)),
        go: () => this.act(() => this.move(index - this.#at)),
      });
    });
    byId("cells").replaceChildren(...cards);
    if (hadFocus) cards[this.#at]?.focus({ preventScroll: true });
    const open = this.#openCells.length;
    const which = open === cells.length ? "all" : `${open} open`;
    byId("finish-name").textContent = open ? `Confirm ${which}` : "Next document";
    for (const mode of ["teach", "unsure"]) byId(`mode-${mode}`).ariaPressed = String(mode === this.mode);
    this.viewer.mark("cells", this.#marks());
  }

  /** @returns {import("./viewer.js").Mark[]} */
  #marks() {
    const current = this.#cell;
    if (!current) return [];
    const others = this.document?.cells.filter((cell) => cell !== current).flatMap(answerOf) ?? [];
    const answer = answerOf(current);
    const choices = choicesOf(current).map((place, index) => ({
      place,
      kind: index === this.#shownChoice ? "current" : "candidate",
      key: String(index + 1),
    }));
    const isAnswer = (/** @type {Span} */ span) =>
      answer.some(({ start, end }) => start === span.start && end === span.end);
    return [
      ...others.map((place) => ({ place, kind: "other" })),
      ...answer.map((place) => ({ place, kind: "answer" })),
      ...choices.filter(({ place }) => !isAnswer(place)),
    ];
  }
}

/** @param {DocumentView} shown @param {number} cell @param {(Span & {value?: string | null})[]} answer @returns {Decision} */
function decision(shown, cell, answer) {
  return {
    cell,
    spans: answer.map(({ start, end }) => [start, end]),
    value: answer[0]?.value ?? null,
    corrected: !isSameAnswer(answer, shown.cells[cell]?.suggested ?? []),
    was_sure: shown.cells[cell]?.sure ?? null,
    selected: false,
  };
}
