// A form is sent once. Each submission also has an id, by which the server knows a repeat.
const RESEND_AFTER_MS = 10000;
const NO_ANSWER = [0, 502, 504];

const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
// Signing in again in another tab replaces the token that this page was rendered with.
const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
const isPost = (form) => form.getAttribute("method") === "post";

// A plain form. Its page is left when the answer comes, so one id serves each visit.
let visit = newId();
let sentAt = new WeakMap();

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) [visit, sentAt] = [newId(), new WeakMap()];
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !isPost(form)) return;
  if (Date.now() - (sentAt.get(form) ?? 0) < RESEND_AFTER_MS) event.preventDefault();
  else sentAt.set(form, Date.now());
});

addEventListener(
  "formdata",
  ({ target, formData }) => {
    if (!formData.has("csrfmiddlewaretoken") || !isPost(target)) return;
    formData.set("submission", visit);
    if (csrfToken()) formData.set("csrfmiddlewaretoken", csrfToken());
  },
  { capture: true },
);

// An htmx form or button. It keeps its id until an answer comes, so a retry is known as a repeat.
const unanswered = new WeakMap();
const inFlight = new WeakSet();
const isPress = ({ verb, triggeringEvent }) =>
  verb === "post" && ["click", "submit"].includes(triggeringEvent?.type);

document.addEventListener("htmx:confirm", (event) => {
  if (isPress(event.detail) && inFlight.has(event.detail.elt)) event.preventDefault();
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  const { elt, headers, formData } = detail;
  if (csrfToken()) {
    headers["X-CSRFToken"] = csrfToken();
    formData.delete("csrfmiddlewaretoken");
  }
  if (!isPress(detail)) return;
  if (!unanswered.has(elt)) unanswered.set(elt, newId());
  headers["X-Submission"] = unanswered.get(elt);
});

document.addEventListener("htmx:beforeSend", ({ detail: { requestConfig, xhr } }) => {
  if (!isPress(requestConfig)) return;
  const { elt } = requestConfig;
  inFlight.add(elt);
  xhr.addEventListener("loadend", () => {
    inFlight.delete(elt);
    if (!NO_ANSWER.includes(xhr.status)) unanswered.delete(elt);
  });
});
