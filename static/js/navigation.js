// What menus and dialogs do not do by themselves.
import { pauseButtons } from "./taps.js";

const openMenus = () => document.querySelectorAll(".menu[open]");

function closeOtherMenus({ target }) {
  for (const menu of openMenus()) {
    if (!menu.contains(target)) menu.open = false;
  }
}

document.addEventListener("click", closeOtherMenus);
document.addEventListener("keyup", (event) => {
  // A dialog gives the focus back to the menu item that opened it.
  if (event.key === "Tab" && !event.target.closest("dialog")) closeOtherMenus(event);
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-open-dialog]");
  if (opener) {
    const dialog = document.getElementById(opener.dataset.openDialog);
    dialog.showModal();
    pauseButtons(dialog);
  }
  target.closest("[data-close-dialog]")?.closest("dialog").close();
});

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  for (const menu of openMenus()) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});
