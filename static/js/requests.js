// How htmx treats failure: a refused form is shown in place, anything else becomes a toast.
import { toast } from "./toast.js";

const FORM_REFUSALS = [400, 409, 422, 429];
const EXPLANATIONS = {
  403: "That was not allowed. Reload the page to see what you can do.",
  404: "That no longer exists.",
  413: "That is too large to send.",
};

const isFragment = (xhr) =>
  xhr.getResponseHeader("Content-Type")?.startsWith("text/html") &&
  !/^\s*<!doctype/i.test(xhr.responseText);

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { xhr } = detail;
  const { loginUrl } = document.body.dataset;
  if (location.pathname !== loginUrl && new URL(xhr.responseURL).pathname === loginUrl) {
    // The login has ended: show its page whole, not inside this one.
    detail.shouldSwap = false;
    location.assign(`${loginUrl}?next=${encodeURIComponent(location.pathname + location.search)}`);
  } else if (FORM_REFUSALS.includes(xhr.status) && isFragment(xhr)) {
    detail.shouldSwap = true;
    detail.isError = false;
  }
});

// A secret's input is kept across a swap, so it is its field that tells of the error.
const INVALID = ".field:has(.error) :is(input, select, textarea), [aria-invalid=true]";

function focusFirstError(root) {
  const control = root.querySelector(INVALID);
  control?.focus({ preventScroll: true });
  control?.scrollIntoView({ block: "center" });
}

focusFirstError(document);
document.addEventListener("htmx:afterSettle", ({ target, detail }) => {
  if (FORM_REFUSALS.includes(detail.xhr?.status)) focusFirstError(target);
});

document.addEventListener("htmx:responseError", ({ detail: { xhr, elt } }) => {
  // What the page is about has been erased or deleted, so its words must not stay on the screen.
  const isOfThisPage = new URL(xhr.responseURL).pathname === location.pathname;
  if (xhr.status === 404 && isOfThisPage && elt.matches("[data-live]")) return location.reload();
  const message = EXPLANATIONS[xhr.status] ?? `The request failed with status ${xhr.status}.`;
  toast({ message, level: "error" });
});

document.addEventListener("htmx:sendError", () => {
  toast({ message: "navi cannot be reached. Check the connection and try again.", level: "warning" });
});
