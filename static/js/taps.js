// A button that has just appeared, moved or been pressed ignores the pointer for a moment, so that
// a second tap, or one meant for what was there before, does nothing. The keyboard is not delayed.
const PAUSE_MS = 800;
const LAST_TAP = "navi-last-tap";

const pausedUntil = new WeakMap();
const buttonsIn = (root) => [...root.querySelectorAll("button:not([type=button]), button[hx-post]")];

function pause(button, ms = PAUSE_MS) {
  if (ms <= 0 || button.matches(":focus-visible")) return;
  const until = Date.now() + ms;
  pausedUntil.set(button, until);
  button.ariaDisabled = "true";
  setTimeout(() => pausedUntil.get(button) === until && (button.ariaDisabled = null), ms);
}

export const pauseButtons = (root, ms) => buttonsIn(root).forEach((button) => pause(button, ms));

document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button");
    if (!button || event.detail === 0) return;
    if (button.ariaDisabled) {
      event.preventDefault();
      event.stopPropagation();
    } else if (buttonsIn(document).includes(button)) {
      sessionStorage.setItem(LAST_TAP, Date.now());
      pause(button);
    }
  },
  { capture: true },
);

/** What a button does and where it is. A refresh replaces the element, but may leave both alone. */
function describe(button) {
  const { x, y } = button.getBoundingClientRect();
  const address = (button.closest("[hx-post]")?.getAttribute("hx-post") ?? "") + button.formAction;
  const action = button.form?.getAttribute("action");
  return [Math.round(x), Math.round(y), address, action, button.value, button.textContent].join();
}

let before = new Map();
document.addEventListener("htmx:beforeSwap", () => {
  const buttons = buttonsIn(document);
  before = new Map(buttons.map((button) => [describe(button), pausedUntil.get(button) ?? 0]));
});
document.addEventListener("htmx:afterSwap", () => {
  for (const button of buttonsIn(document)) {
    const until = before.get(describe(button));
    pause(button, until === undefined ? PAUSE_MS : until - Date.now());
  }
});

// The second tap can also land on the page that the first one led to.
const sinceLastTap = Math.abs(Date.now() - sessionStorage.getItem(LAST_TAP));
pauseButtons(document, PAUSE_MS - sinceLastTap);
