// Short messages in the corner. Errors and calls for intervention stay until dismissed.
const VISIBLE_MS = 7000;
const MOST_AT_ONCE = 4;

const region = document.getElementById("toasts");
const blank = document.getElementById("toast-template").content.firstElementChild;

function fadeLater(element) {
  if (element.matches(".tone-error, .tone-intervention")) return;
  setTimeout(() => {
    if (element.matches(":hover, :focus-within")) fadeLater(element);
    else element.remove();
  }, VISIBLE_MS);
}

function countCoveredButtons() {
  const box = region.getBoundingClientRect();
  return [...document.querySelectorAll("main .btn")].filter((button) => {
    const { top, right, bottom, left } = button.getBoundingClientRect();
    return top < box.bottom && bottom > box.top && left < box.right && right > box.left;
  }).length;
}

/** Move to the other edge of the screen if that covers fewer of the page's buttons. */
function giveWay() {
  const covered = region.children.length && countCoveredButtons();
  if (!covered) return;
  region.classList.toggle("at-top");
  if (countCoveredButtons() >= covered) region.classList.toggle("at-top");
}

/** Show `message` as text, under `about` if given. `level` is info, success, warning, intervention or error. */
export function toast({ message, about, level = "info", href }) {
  const element = blank.cloneNode(true);
  element.className = `toast tone-${level}`;
  const text = element.querySelector("a");
  text.textContent = message;
  if (about) {
    const heading = { className: "truncate muted", dir: "auto", textContent: about };
    text.prepend(Object.assign(document.createElement("small"), heading));
  }
  if (href && new URL(href, location.href).protocol === location.protocol) text.href = href;

  for (const shown of [...region.children]) {
    if (shown.isEqualNode(element)) shown.remove();
  }
  region.append(element);
  while (region.children.length > MOST_AT_ONCE) region.firstElementChild.remove();
  fadeLater(element);
  giveWay();
}

[...region.children].forEach(fadeLater);
giveWay();
document.addEventListener("htmx:afterSwap", giveWay);
document.addEventListener("scrollend", giveWay, { capture: true });
region.addEventListener("click", ({ target }) => target.closest("button")?.parentElement.remove());
// A view raises one with the response header HX-Trigger: {"toast": {"message": "Saved"}}.
document.addEventListener("toast", ({ detail }) => toast(detail));
