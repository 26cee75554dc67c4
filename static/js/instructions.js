// Adds starters to the editors, and asks before an unsaved draft is left behind.
const form = document.getElementById("instructions");
let submitting = false;

const hasDraft = () =>
  "unsaved" in form.dataset ||
  [...form.querySelectorAll("textarea")].some((editor) => editor.value !== editor.defaultValue);

form.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-add-to]");
  if (!button) return;
  const editor = document.getElementById(button.dataset.addTo);
  const starter = button.parentElement.querySelector("[data-starter]").textContent;
  editor.value = [editor.value.trimEnd(), starter].filter(Boolean).join("\n\n");
  editor.dispatchEvent(new Event("input", { bubbles: true }));
  editor.focus();
  editor.scrollTop = editor.scrollHeight;
});

form.addEventListener("submit", () => (submitting = true));
addEventListener("pageshow", () => (submitting = false));
addEventListener("beforeunload", (event) => {
  if (hasDraft() && !submitting) event.preventDefault();
});
