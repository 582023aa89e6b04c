// Asking the server. A token is sent as a header and never as a cookie, which another site could use.

import { dialogById, inputById } from "./dom.js";

export class Refusal extends Error {
  /** @param {string} message @param {number} status 0 if the server did not answer */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {object} [body] @returns {Promise<Response>} */
export async function request(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  // With keepalive, a decision still arrives if the page is closed at that moment.
  const sending = body && { method: "POST", body: JSON.stringify(body), keepalive: true };
  const response = await fetch(`api/${path}`, { headers, ...sending }).catch(() => {
    throw new Refusal("the server does not answer; check that spanmill review is still running", 0);
  });
  if (response.status === 401) {
    await askForToken(token !== null);
    return request(path, body);
  }
  if (!response.ok) {
    const refusal = await response.json().catch(() => ({}));
    throw new Refusal(refusal.error ?? response.statusText, response.status);
  }
  return response;
}

/** @template Reply @param {string} path @param {object} [body] @returns {Promise<Reply>} */
export const ask = async (path, body) => (await request(path, body)).json();

/** @param {boolean} wasWrong */
async function askForToken(wasWrong) {
  const dialog = dialogById("sign-in");
  if (!dialog.open) {
    Object.assign(inputById("token"), { value: "", placeholder: wasWrong ? "That was not it" : "" });
    dialog.showModal();
  }
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  sessionStorage.setItem("token", inputById("token").value.trim());
}
