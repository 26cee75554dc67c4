// data-confirm="Question?" on a form, a submit button or an htmx button asks before sending.
import { pauseButtons } from "./taps.js";

const dialog = document.getElementById("confirm");
let confirmedForm = null;

function ask(source, proceed) {
  const accept = dialog.querySelector("[value=yes]");
  dialog.querySelector("p").textContent = source.dataset.confirm;
  accept.textContent = source.dataset.confirmLabel ?? "Confirm";
  dialog.returnValue = "";
  dialog.addEventListener("close", () => dialog.returnValue === "yes" && proceed(), { once: true });
  dialog.showModal();
  pauseButtons(dialog);
}

// Capturing, so that the question comes before htmx sees the submission.
document.addEventListener(
  "submit",
  (event) => {
    const { target: form, submitter } = event;
    const source = [submitter, form].find((element) => element?.dataset.confirm);
    if (!source || form === confirmedForm) return;
    event.preventDefault();
    event.stopPropagation();
    ask(source, () => {
      confirmedForm = form;
      form.requestSubmit(submitter);
      confirmedForm = null;
    });
  },
  { capture: true },
);

document.addEventListener("htmx:confirm", (event) => {
  const { elt, issueRequest } = event.detail;
  if (!elt.dataset.confirm || elt instanceof HTMLFormElement) return;
  event.preventDefault();
  ask(elt, () => issueRequest(true));
});
