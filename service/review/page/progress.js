// How far the review has come, and how good the suggestions have become.

import { byId, element, inputById } from "./dom.js";

/** @param {number} count */
const documents = (count) => `${count.toLocaleString()} document${count === 1 ? "" : "s"}`;

/** @param {Tally} tally */
const tallied = ({ right, of }) => element("td", {}, of ? `${right} of ${of}` : "–");

/** @param {QuestionFigures} question */
function row({ label, lately, at_random, sure_share, advice }) {
  const share = `${Math.round(100 * (sure_share ?? 0))}%`;
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--share", share);
  return element(
    "tr",
    { title: advice ? `${label}: ${advice}` : label },
    element("th", { scope: "row" }, label),
    tallied(lately),
    tallied(at_random),
    element("td", {}, sure_share === null ? "–" : share, bar),
  );
}

/** @param {Status} status */
function learningText({ guide, is_learning, is_reading, taught_from, problem }) {
  if (problem) return "";
  if (!taught_from) return guide ? `Will teach ${guide}` : "";
  if (is_learning) return "Learning…";
  const learned = `${guide ? `${guide} has learned` : "Learned"} from ${documents(taught_from)}`;
  return is_reading ? `${learned}; reading ahead…` : learned;
}

/** @param {Status} status */
export function showProgress(status) {
  byId("count").textContent =
    `${status.done.toLocaleString()} reviewed, ${status.left.toLocaleString()} to go in the sample`;
  byId("learning").textContent = learningText(status);
  byId("learning").classList.toggle(
    "busy",
    status.taught_from > 0 && (status.is_learning || status.is_reading),
  );
  byId("progress").hidden = status.questions.length === 0;
  byId("figures").replaceChildren(...status.questions.map(row));
  inputById("reviewer").placeholder = status.reviewer;

  const isWaiting = status.is_drawing || status.left > 0;
  byId("empty-title").textContent = isWaiting ? "Waiting for a document…" : "Nothing is left to check";
  byId("empty-text").textContent = isWaiting
    ? "More are being drawn, or the rest are open in other tabs."
    : `You have reviewed ${documents(status.done)}. Every decision is saved, and the next run of spanmill answer applies it.`;
}
