// A cell's card: its value, whether it is sure, and the other answers that one key gives it.

import { element } from "./dom.js";

/** @typedef {{confirm(): void, none(): void, pick(index: number): void, go(): void}} CardActions */

const MOST_KEYS = 9;
const [SHORT, LONG] = [20, 70]; // characters
const TYPED = ["date", "number", "yes_no"];
/** @type {Record<string, string>} */
const SOURCES = { model: "the model", guide: "the guide", llm: "the LLM", review: "an earlier review" };

/** @param {CellView} cell */
export const answerOf = (cell) => cell.decided?.answer ?? cell.suggested;

/** @param {Span & {value?: string | null}} place */
const keyOf = (place) => `${place.start} ${place.end} ${place.value ?? null}`;

/** @param {Span[]} first @param {Span[]} second */
export const isSameAnswer = (first, second) => `${first.map(keyOf).sort()}` === `${second.map(keyOf).sort()}`;

/** @param {CellView} cell @param {Place} place */
export const isInAnswer = (cell, place) => answerOf(cell).some((own) => keyOf(own) === keyOf(place));

/** What the digits stand for. A list's include its items, which they remove. @param {CellView} cell */
export function choicesOf(cell) {
  const meanings = (/** @type {Place} */ place) => place.meanings.map((value) => ({ ...place, value }));
  const settled = (/** @type {Place} */ place) =>
    place.value || !place.meanings.length ? [place] : meanings(place);
  const offered = [...cell.suggested, ...cell.runners_up];
  const answer = answerOf(cell);
  const all =
    cell.type === "list"
      ? [...offered, ...answer]
      : [...[...answer, ...offered].flatMap(settled), ...answer.flatMap(meanings)];
  const distinct = [...new Map(all.map((place) => [keyOf(place), place])).values()];
  return cell.type === "list"
    ? distinct
    : distinct.filter((place) => !isInAnswer(cell, place)).slice(0, MOST_KEYS);
}

/** What is wrong with its words as a value. @param {CellView} cell */
export function warningOf(cell) {
  const [place] = answerOf(cell);
  if (!place || place.value || !TYPED.includes(cell.type)) return null;
  return place.meanings.length ? "Pick what these words mean." : `These words are not one ${cell.type}.`;
}

/** The value, and beside it how it stands in the document. @param {CellView} cell @param {Place} place */
function described(cell, { value, text, lead_in }) {
  let shown = value ?? text;
  if (value && cell.type === "yes_no") shown = value === "true" ? "Yes" : "No";
  if (value && /^\d{4}-\d\d-\d\d$/.test(value)) {
    shown = new Date(value).toLocaleDateString(undefined, { dateStyle: "long", timeZone: "UTC" });
  }
  const isQuoted = value || (cell.type !== "list" && text.length < SHORT);
  const quote = element("bdi", { className: "aside" }, lead_in && `…${lead_in} `, element("u", {}, text));
  return [element("bdi", {}, shown), isQuoted ? quote : null];
}

/** @param {CellView} cell */
function chip({ decided, sure }) {
  if (decided)
    return element("span", { className: "chip done" }, decided.corrected ? "✓ Corrected" : "✓ Confirmed");
  if (sure === null) {
    return element(
      "span",
      { className: "chip", title: "Nothing has been measured for this question yet" },
      "Unchecked",
    );
  }
  return element("span", { className: sure ? "chip sure" : "chip check" }, sure ? "Sure" : "Not sure");
}

/** @param {CellView} cell */
function value(cell) {
  const answer = answerOf(cell);
  if (!answer.length) return element("p", { className: "value absent" }, "No answer");
  const isLong = answer.map((place) => place.text).join().length > LONG;
  const items = answer.flatMap((place, index) => [index > 0 && "; ", ...described(cell, place)]);
  return element("p", { className: isLong ? "value long" : "value" }, ...items);
}

/** @param {CellView} cell */
function origin({ decided, source, note }) {
  if (!decided) return [`From ${SOURCES[source]}`, note].filter(Boolean).join("; ");
  const when =
    decided.made_at &&
    new Date(decided.made_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return ["Saved", decided.reviewer && `by ${decided.reviewer}`, when && `on ${when}`]
    .filter(Boolean)
    .join(" ");
}

/** @param {CellView} cell @param {number} shown the choice that the document shows @param {CardActions} actions */
function details(cell, shown, actions) {
  const isList = cell.type === "list";
  const choices = choicesOf(cell).map((place, index) =>
    element(
      "button",
      {
        className: index === shown ? "choice shown" : "choice",
        title: place.text,
        ariaPressed: isList ? String(isInAnswer(cell, place)) : null,
        onclick: () => actions.pick(index),
      },
      element("kbd", {}, index < MOST_KEYS ? String(index + 1) : "·"),
      element("span", {}, ...described(cell, place)),
    ),
  );
  const warning = warningOf(cell);
  return [
    warning && element("p", { className: "warning" }, warning),
    element("div", { className: "choices" }, ...choices),
    element(
      "div",
      { className: "actions" },
      element("button", { onclick: actions.confirm }, "Confirm ", element("kbd", {}, "Space")),
      element("button", { onclick: actions.none }, "No answer ", element("kbd", {}, "N")),
      element("span", { className: "aside" }, "or select words"),
    ),
    element("p", { className: "aside origin" }, origin(cell)),
  ];
}

/**
 * @param {CellView} cell
 * @param {{isCurrent: boolean, isAsked: boolean, isNew: boolean, shownChoice: number}} state
 * @param {CardActions} actions
 */
export function card(cell, { isCurrent, isAsked, isNew, shownChoice }, actions) {
  const showsItems = isCurrent && cell.type === "list" && answerOf(cell).length > 0;
  return element(
    "li",
    {
      className: isAsked ? "cell" : "cell unasked",
      tabIndex: -1,
      ariaCurrent: String(isCurrent),
      onclick: isCurrent ? null : actions.go,
    },
    element(
      "div",
      { className: "heading" },
      element("h3", { dir: "auto" }, cell.label),
      isNew && !cell.decided && element("span", { className: "chip new" }, "Just learned"),
      chip(cell),
    ),
    isCurrent &&
      cell.question !== cell.label &&
      element("p", { className: "aside", dir: "auto" }, cell.question),
    !showsItems && value(cell),
    ...(isCurrent ? details(cell, shownChoice, actions) : []),
  );
}
