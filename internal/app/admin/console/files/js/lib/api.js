// Calls to the admin API, and the session that they need.

import { language, t } from "./language.js";

// A proxy may serve several servers under one origin.
const PROOF = `onceward.proof${location.pathname}`;
const ACTOR = `onceward.actor${location.pathname}`;

// How long to wait before saying that the server does not answer.
const READ_PATIENCE = 8000;
const ACTION_PATIENCE = 30000;
const SIGN_OUT_PATIENCE = 1500;

const CAUSES = {
  "store-unavailable": t("The store is unavailable. The server’s log has the cause."),
  "changed": t("Nothing was done: the key has changed since you looked. Check it again."),
  "cross-origin": t("The request seemed to come from another site. A proxy must pass on the Host header."),
  "not-found": t("There is no such record. It may have expired."),
  "forbidden": t("This token’s role does not allow it."),
  "upload-too-large": t("The file is larger than this server takes. See max_size in [uploads]."),
  "quota-exceeded": t("The tenant “console” has used up its quota of uploads."),
  "storage-full": t("The server has no room for this file."),
  "blobs-unavailable": t("The file cannot be stored just now. The server’s log has the cause."),
  "check-unavailable": t("The file has arrived, but the application could not check it yet."),
  "upload-gone": t("The upload has expired, or was cancelled."),
  "too-many-restarts": t("This file has failed too often. Uploads shows each cause."),
  "internal": t("The server failed. Its log has the cause."),
};

/** A refusal by the server, or status 0 if it did not answer. */
export class Problem extends Error {
  constructor({ status, code, detail, message }) {
    super(code === "upload-failed" ? t("The upload failed: {0}", message ?? detail) : CAUSES[code] ?? detail.charAt(0).toUpperCase() + detail.slice(1));
    Object.assign(this, { status, code });
  }

  /** Whether an action may have been applied all the same. */
  get inDoubt() {
    return this.status === 0 || this.status >= 500;
  }
}

/** Fires "end" when the user signs out or the session lapses. Its detail is a warning, if there is one. */
export const session = new EventTarget();

export const signedIn = () => localStorage.getItem(PROOF) !== null;

/** The name and role of the session's token. The server enforces the role; the console only hides what would be refused. */
export const actor = () => JSON.parse(localStorage.getItem(ACTOR)) ?? {};
export const mayOperate = () => ["operator", "admin"].includes(actor().role);
export const isAdmin = () => actor().role === "admin";

export async function signIn(token) {
  const { proof, name, role } = await post("session", { token });
  localStorage.setItem(PROOF, proof);
  localStorage.setItem(ACTOR, JSON.stringify({ name, role }));
}

export async function signOut() {
  // This browser forgets the proof whatever happens, so a server that does not answer is no reason to stay.
  const confirmed = await send("DELETE", "session", { patience: SIGN_OUT_PATIENCE }).then(() => true, () => false);
  endSession(!confirmed && t("You are signed out of this browser, but the server did not confirm that the session has ended."));
}

function endSession(warning) {
  localStorage.removeItem(PROOF);
  localStorage.removeItem(ACTOR);
  session.dispatchEvent(new CustomEvent("end", { detail: warning }));
}

/** Sends a request and returns what read makes of its successful response, or throws a Problem. */
export async function send(method, path, { headers, body, signal, patience, read = (response) => response } = {}) {
  const proof = localStorage.getItem(PROOF);
  let response;
  try {
    response = await fetch(`api/v1/${path}`, {
      method, body, headers: { "Onceward-Proof": proof ?? "", "Accept-Language": language, ...headers },
      signal: AbortSignal.any([signal, patience && AbortSignal.timeout(patience)].filter(Boolean)),
    });
    if (response.ok) return await read(response);
  } catch (error) {
    signal?.throwIfAborted();
    throw new Problem({ status: 0, detail: error.name === "TimeoutError" ? t("The server is not answering.") : t("The server cannot be reached.") });
  }
  const signedInSince = signedIn() && proof !== localStorage.getItem(PROOF);
  if (response.status === 401 && !(path === "session" && method === "POST") && !signedInSince) endSession();
  const problem = await response.json().catch(() => ({}));
  throw new Problem({ detail: t("The server answered {0}.", response.status), ...problem, status: response.status });
}

export const withQuery = (path, query = {}) => `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

// A provider's long number must not be shown rounded.
const keepDigits = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;

const readJSON = async (response) => JSON.parse(await response.text(), keepDigits);

/** A patience of 0 waits for as long as it takes, here and in post. */
export const get = (path, query, signal, patience = READ_PATIENCE) => send("GET", withQuery(path, query), { signal, patience, read: readJSON });

export const post = (path, body = {}, patience = ACTION_PATIENCE) =>
  send("POST", path, { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), patience, read: readJSON });

/** Saves a response as a file, once all of it has arrived. A link could not carry the proof. */
export async function download(path, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await send("GET", path, { read: (response) => response.blob() }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** Returns the path of one record, such as events/evt_1. */
export const record = (kind, id) => `${kind}/${encodeURIComponent(id)}`;
