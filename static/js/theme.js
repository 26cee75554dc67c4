// The System / Light / Dark buttons. theme-init.js applies the saved choice on load.
const root = document.documentElement;
const buttons = document.querySelectorAll("[data-set-theme]");

function markChoice() {
  for (const button of buttons) {
    button.ariaPressed = String(button.dataset.setTheme === root.dataset.theme);
  }
}

for (const button of buttons) {
  button.addEventListener("click", () => {
    root.dataset.theme = button.dataset.setTheme;
    localStorage.setItem("theme", root.dataset.theme);
    markChoice();
  });
}
markChoice();
