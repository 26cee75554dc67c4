// One open session. The server renders every turn; only the reply in progress is written here.
import { connect, GONE } from "./socket.js";
import { toast } from "./toast.js";

const NEAR_END_PX = 80;

const byId = (id) => document.getElementById(id);
const transcript = byId("transcript");

/** Text by "run:step". The page shows the step that its rendered turns lead up to. */
const drafts = new Map();

const distanceToEnd = () => transcript.scrollHeight - transcript.scrollTop;
const isAtEnd = () => distanceToEnd() - transcript.clientHeight < NEAR_END_PX;
const scrollToEnd = () => (transcript.scrollTop = transcript.scrollHeight);

function paintDraft() {
  const draft = byId("draft");
  if (drafts.has(draft?.dataset.step)) draft.textContent = drafts.get(draft.dataset.step);
}

// One request at a time, since each answer says where the next one starts.
let refreshing = false;
let outdated = false;

async function refresh() {
  outdated = refreshing;
  if (refreshing) return;
  refreshing = true;
  try {
    const options = { source: transcript, target: "#tail", swap: "outerHTML" };
    await htmx.ajax("GET", byId("tail").dataset.url, options);
  } catch {
    // The socket is down too, and its next session_sync asks again.
  }
  refreshing = false;
  if (outdated) refresh();
  else if (!("active" in byId("tail").dataset)) document.querySelector("[data-refusal=run_active]")?.remove();
}

// A swap must not move what is being read, nor close what was opened.
let restoreView = () => {};

transcript.addEventListener("htmx:beforeSwap", ({ detail: { target } }) => {
  const opened = [...target.querySelectorAll("details[open]")].map(({ id }) => id);
  const [distance, top, atEnd] = [distanceToEnd(), transcript.scrollTop, isAtEnd()];
  restoreView = () => {
    for (const id of opened) byId(id)?.setAttribute("open", "");
    paintDraft();
    if (target.id === "earlier") transcript.scrollTop = transcript.scrollHeight - distance;
    else transcript.scrollTop = atEnd && target.id === "tail" ? transcript.scrollHeight : top;
  };
});
transcript.addEventListener("htmx:afterSwap", () => restoreView());

let erasedIds;

/** An erasure is all that changes settled turns, and it may take the summary and files too. */
function reloadIfErased(messages) {
  const ids = messages.filter(({ metadata }) => metadata.erased).map(({ id }) => id);
  erasedIds ??= new Set(ids);
  if (ids.some((id) => !erasedIds.has(id))) location.reload();
}

const handlers = {
  session_sync({ name, profile_id, messages, run }) {
    reloadIfErased(messages);
    if (name) byId("session-name").textContent = name;
    if (name) byId("new-name")?.setAttribute("value", name);
    byId("session-profile").value = profile_id;
    if (run?.active) drafts.set(`${run.id}:${run.step}`, run.draft);
    refresh();
  },
  text_delta({ run_id, step, text }) {
    const key = `${run_id}:${step}`;
    const atEnd = isAtEnd();
    drafts.set(key, (drafts.get(key) ?? "") + text);
    paintDraft();
    if (atEnd) scrollToEnd();
  },
  tool_call: refresh,
  tool_result: refresh,
};

/** They may have been erased. What is being typed stays, so that it can be copied. */
function forgetWords() {
  const tail = byId("tail");
  tail.replaceChildren();
  transcript.replaceChildren(tail);
  byId("session-title")?.remove();
  document.title = byId("session-name").textContent = "Deleted session";
}

const { socket } = byId("conversation").dataset;
if (socket) {
  connect(socket, {
    onFrame: (frame) => handlers[frame.type]?.(frame),
    onRefusal(code) {
      const why = code === GONE ? "has been deleted" : "is no longer open to this account";
      toast({ message: `This session ${why}.`, level: "error" });
      if (code === GONE) forgetWords();
    },
  });
}

document.body.addEventListener("navi:transcript", refresh);
// An approval card tells of newer events and of navi's checks, which have no frame of this session.
for (const topic of ["navi:approvals", "navi:sessions"]) {
  document.body.addEventListener(topic, () => transcript.querySelector(".approval") && refresh());
}

/** Files are chosen, pasted or dropped. Returns the function that forgets them. */
function wireFiles(composer) {
  const { files: picker, content } = composer.elements;
  const chosen = byId("chosen");
  let files = [];

  function set(wanted) {
    const total = wanted.reduce((sum, { size }) => sum + size, 0);
    if (total > picker.dataset.mostBytes) toast({ message: picker.dataset.tooMuch, level: "error" });
    else files = wanted;
    const transfer = new DataTransfer();
    for (const file of files) transfer.items.add(file);
    picker.files = transfer.files;
    chosen.firstElementChild.textContent = files.map(({ name }) => name).join(", ");
    chosen.hidden = content.required = !files.length;
  }

  function take(event, transfer) {
    if (!transfer.files.length) return;
    event.preventDefault();
    set([...files, ...transfer.files]);
  }

  picker.addEventListener("change", () => set([...files, ...picker.files]));
  chosen.lastElementChild.addEventListener("click", () => set([]));
  // A spreadsheet copies its cells as a picture too, and then the text is what is meant.
  content.addEventListener("paste", (event) => {
    if (!event.clipboardData.types.includes("text/plain")) take(event, event.clipboardData);
  });
  byId("conversation").addEventListener("dragover", (event) => event.preventDefault());
  byId("conversation").addEventListener("drop", (event) => take(event, event.dataTransfer));
  return () => set([]);
}

function wireComposer(composer) {
  const input = composer.elements.content;
  const clearFiles = wireFiles(composer);
  let sentText = "";
  composer.addEventListener("submit", () => (sentText = input.value));
  composer.addEventListener("navi:sent", () => {
    // Keep whatever was typed while the message was on its way.
    if (input.value.startsWith(sentText)) input.value = input.value.slice(sentText.length);
    clearFiles();
    scrollToEnd();
    refresh();
  });

  // Enter sends, except on a touch keyboard, which has no Shift+Enter for a new line.
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    if (matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    composer.requestSubmit();
  });
}

// A viewer has none.
if (byId("composer")) wireComposer(byId("composer"));

// A notification opens the session at the turn that it is about.
const cause = transcript.querySelector(".is-cause");
if (cause) cause.scrollIntoView({ block: "start" });
else scrollToEnd();
