// Keeps what was typed into a form when its page is left, and puts it back after Back, a new
// sign-in or an error page. A form with data-keep-draft gets it back on every visit.
//
// The browser's own restoring is switched off. It puts old text beside new hidden fields, so the
// server takes an old copy for a new edit. A draft keeps the hidden fields that it was typed with.
const STORE = "navi-drafts";
const SECRET = "[type=password], [type=file], [data-secret], [name=csrfmiddlewaretoken]";

const user = document.querySelector("meta[name=navi-user]")?.content;
const page = () => `${user} ${location.pathname}`;
const read = () => JSON.parse(sessionStorage.getItem(STORE)) ?? [];
const write = (drafts) => sessionStorage.setItem(STORE, JSON.stringify(drafts));

const forms = () => [...document.querySelectorAll("form[method=post], form[hx-post]")];
const nameOf = (form) => ["id", "action", "hx-post"].map((name) => form.getAttribute(name)).join();
const isToggle = (control) => control.matches("[type=checkbox], [type=radio]");
const keyOf = (control) => (isToggle(control) ? `${control.name}=${control.value}` : control.name);
const stateOf = (control) => (isToggle(control) ? control.checked : control.value);
const controlsOf = (form) =>
  [...form.elements].filter(
    (control) =>
      control.name &&
      control.matches("input:not([type=submit]), textarea, select:not([multiple])") &&
      !control.matches(SECRET),
  );

// A form that came back with errors holds typed text that no input event told of.
const wasRefused = (form) => form.querySelector("[role=alert], [aria-invalid=true]");

const edited = new WeakSet();
const sent = new WeakSet();
let signingOut = false;

document.addEventListener("input", ({ target: { form } }) => {
  if (!form) return;
  edited.add(form);
  sent.delete(form);
});

document.addEventListener("submit", ({ target: form, submitter }) => {
  signingOut = form.matches("#logout-form");
  if (!submitter?.matches("[data-keep-draft]")) sent.add(form);
});

function save() {
  if (signingOut) return write([]);
  const drafts = forms()
    .filter((form) => edited.has(form) || wasRefused(form))
    .map((form) => ({
      page: page(),
      form: nameOf(form),
      states: Object.fromEntries(controlsOf(form).map((control) => [keyOf(control), stateOf(control)])),
      isSent: sent.has(form) && !form.matches("[data-keep-draft]"),
      isLatest: true,
      wasRefused: Boolean(wasRefused(form)),
    }));
  write([...read().filter((draft) => draft.page !== page()), ...drafts]);
}

function restore(form, states) {
  const differing = controlsOf(form).filter(
    (control) => keyOf(control) in states && states[keyOf(control)] !== stateOf(control),
  );
  if (differing.every(({ type }) => type === "hidden")) return;
  for (const control of differing) {
    control[isToggle(control) ? "checked" : "value"] = states[keyOf(control)];
  }
  differing.at(-1).dispatchEvent(new Event("input", { bubbles: true }));
  if (form.matches("[data-keep-draft]")) return;
  const detail = { message: "What you typed is back in the form. It is not saved yet." };
  document.dispatchEvent(new CustomEvent("toast", { detail }));
}

function arrive() {
  const wentBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  for (const draft of read().filter((draft) => draft.page === page())) {
    const form = forms().find((form) => nameOf(form) === draft.form);
    // A refused form is nowhere but in this page, so a reload must not lose it.
    const wasReloaded = draft.wasRefused && draft.isLatest && !draft.isSent;
    if (form && (wentBack || wasReloaded || draft.wasInterrupted || form.matches("[data-keep-draft]"))) {
      restore(form, draft.states);
    }
  }
  // Reaching a signed-in page shows that the form that was sent last has arrived.
  const kept = read().filter((draft) => draft.page !== page() && !draft.isSent);
  write(kept.map((draft) => ({ ...draft, isLatest: false })));
}

const stopBrowserRestoring = () => forms().forEach((form) => form.setAttribute("autocomplete", "off"));

if (user) {
  stopBrowserRestoring();
  document.addEventListener("htmx:afterSwap", stopBrowserRestoring);
  addEventListener("pagehide", save);
  arrive();
} else {
  // The sign-in page, or an error page: what was being typed or sent has not arrived.
  write(read().map((draft) => (draft.isLatest ? { ...draft, isSent: false, wasInterrupted: true } : draft)));
}
