// A [data-live] part refreshes itself without disturbing whoever is reading it.
const question = document.getElementById("confirm");
const shown = new WeakMap();

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const part = detail.target;
  if (!part.matches("[data-live]") || !detail.shouldSwap) return;
  // The token is masked afresh in each response.
  const content = detail.serverResponse.replaceAll(/name="csrfmiddlewaretoken" value="\w+"/g, "");
  if (question.open && part.querySelector("[data-confirm]")) {
    // The form that is being confirmed must still be there when the answer comes.
    detail.shouldSwap = false;
    question.addEventListener("close", refresh, { once: true });
  } else if (shown.get(part) === content) {
    detail.swapOverride = "none";
  } else {
    shown.set(part, content);
    keepOpen(part);
  }
});

function refresh() {
  document.body.dispatchEvent(new Event("navi:deliveries"));
}

function keepOpen(part) {
  const ids = [...part.querySelectorAll("details[id][open]")].map(({ id }) => id);
  const reopen = () => ids.forEach((id) => document.getElementById(id)?.setAttribute("open", ""));
  part.addEventListener("htmx:afterSwap", reopen, { once: true });
}
