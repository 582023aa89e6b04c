// Wires keys and buttons to the review, and keeps in touch with the server.

import { ask, Refusal, request } from "./api.js";
import { byId, dialogById, inputById } from "./dom.js";
import { showProgress } from "./progress.js";
import { Review } from "./review.js";

const POLL = 700; // milliseconds
const ZOOM = 1.25;

/** @type {Record<"action" | "server", string | null>} */
const problems = { action: null, server: null };
let drawnAhead = "";

const review = new Review((error) => {
  showProblem("action", error?.message ?? null);
});

/** @param {() => unknown} action */
const queued = (action) => () => review.act(action);

/** Each with the ids of its buttons and its keys. @type {[string[], string[], () => void][]} */
const COMMANDS = [
  [["finish"], ["Enter"], queued(() => review.finish())],
  [["skip"], ["s"], queued(() => review.next(true))],
  [["undo", "undo-last"], ["u"], queued(() => review.undo())],
  [["mode-teach"], [], queued(() => review.switchTo("teach"))],
  [["mode-unsure"], [], queued(() => review.switchTo("unsure"))],
  [[], [" ", "y"], queued(() => review.confirm())],
  [[], ["n"], queued(() => review.none())],
  [[], ["ArrowDown", "j"], queued(() => review.move(1))],
  [[], ["ArrowUp", "k"], queued(() => review.move(-1))],
  [[], ["ArrowRight"], queued(() => review.preview(1))],
  [[], ["ArrowLeft"], queued(() => review.preview(-1))],
  [[], ["/"], () => inputById("search").focus()],
  [[], ["PageDown"], () => review.viewer.scroll(1)],
  [[], ["PageUp"], () => review.viewer.scroll(-1)],
  [["view"], ["t"], () => review.viewer.toggle()],
  [["zoom-in"], ["+", "="], () => review.viewer.zoom(ZOOM)],
  [["zoom-out"], ["-"], () => review.viewer.zoom(1 / ZOOM)],
  [["help"], ["?"], () => dialogById("keys").showModal()],
];

/** @param {KeyboardEvent} event */
function commandFor({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  if (altKey) return undefined;
  // The browser's own search would see only the parts that have been fetched.
  const meant =
    ctrlKey || metaKey ? !shiftKey && { z: "u", f: "/" }[key] : key.length > 1 ? key : key.toLowerCase();
  if (!meant) return undefined;
  if (/^[1-9]$/.test(meant)) return queued(() => review.pick(Number(meant) - 1));
  return COMMANDS.find(([, keys]) => keys.includes(meant))?.[2];
}

document.addEventListener("keydown", (event) => {
  const target = /** @type {Element} */ (event.target);
  const isPressingButton = target.closest("button, summary") && ["Enter", " "].includes(event.key);
  const command = !isPressingButton && !target.closest("input, dialog") && commandFor(event);
  if (!command) return;
  event.preventDefault();
  // A key that is held down must not confirm what nobody has seen.
  if (!event.repeat || /^(Arrow|Page)/.test(event.key)) command();
});
// A button that kept the focus after a click would take the next Enter for itself.
document.addEventListener("mousedown", (event) => {
  if (/** @type {Element} */ (event.target).closest("button, summary")) event.preventDefault();
});
for (const [ids, , command] of COMMANDS) {
  for (const id of ids) byId(id).onclick = command;
}

const reviewer = inputById("reviewer");
reviewer.value = localStorage.getItem("reviewer") ?? "";
reviewer.onchange = () => {
  localStorage.setItem("reviewer", reviewer.value);
  reviewer.blur();
};

/** @param {keyof typeof problems} kind @param {string | null} message */
function showProblem(kind, message) {
  problems[kind] = message;
  const shown = problems.action ?? problems.server ?? "";
  byId("problem").hidden = !shown;
  byId("problem").textContent = shown.charAt(0).toUpperCase() + shown.slice(1);
}

/** The one in the address, as after a reload, or else the next. */
async function openDocument() {
  try {
    await (location.hash ? review.open(location.hash.slice(1)) : review.next());
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 404)) throw error;
    await review.next();
  }
}

async function poll() {
  const { visit } = review;
  /** @type {Status} */
  const status = await ask("status", visit);
  showProgress(status);
  showProblem("server", status.problem);
  if (!review.document && status.left) review.act(openDocument);
  if (status.version !== null && visit.document === review.document?.id) await review.refresh(status.version);
  // The server keeps what it has drawn, so the next document's page is ready when it comes.
  const upcoming = status.upcoming && `documents/${status.upcoming[0]}/pictures/${status.upcoming[1]}`;
  if (upcoming && upcoming !== drawnAhead) {
    drawnAhead = upcoming;
    request(upcoming).catch(() => {});
  }
}

// Another tab may have this one's document now.
addEventListener("pagehide", () => request("status", { ...review.visit, document: null }).catch(() => {}));
addEventListener("popstate", queued(openDocument));
review.act(openDocument);
for (;;) {
  await poll().catch((error) => showProblem("server", error.message));
  await new Promise((resolve) => setTimeout(resolve, POLL));
}
