// Selecting events in the Activity list. The list holds still while any is selected.
const list = document.getElementById("deliveries");

const byId = (id) => document.getElementById(id);
const boxes = () => [...list.querySelectorAll("[name=ids]")];
const selected = () => boxes().filter((box) => box.checked);
let missedRefresh = false;

list.addEventListener("change", ({ target }) => {
  const [page, everyPage] = [byId("select-page"), byId("select-every-page")];
  if (target === page || target === everyPage) {
    for (const box of boxes()) box.checked = target.checked;
  }
  const chosen = selected();
  page.checked = chosen.length === boxes().length;
  page.indeterminate = !page.checked && chosen.length > 0;
  if (everyPage && !page.checked) everyPage.checked = false;

  const amount = everyPage?.checked ? "All" : chosen.length;
  byId("selected-count").textContent = amount ? `${amount} selected` : "";
  for (const button of list.querySelectorAll("button[name=action]")) {
    const applies = chosen.some((box) => box.dataset.actions.includes(button.value));
    button.disabled = !applies && !everyPage?.checked;
  }
  if (missedRefresh && !amount) document.body.dispatchEvent(new Event("navi:deliveries"));
});

// Only the list's own refresh waits. A change of the filters replaces it, and the selection.
list.addEventListener("htmx:beforeSwap", ({ detail }) => {
  missedRefresh = detail.requestConfig.elt === list && selected().length > 0;
  if (missedRefresh) detail.shouldSwap = false;
});
