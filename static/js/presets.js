// A preset fills in the cron line, and empties the other way to say when.
document.addEventListener("click", ({ target }) => {
  if (!target.dataset.cron) return;
  const { cron, at, every_seconds: interval } = target.form.elements;
  (at ?? interval).value = "";
  cron.value = target.dataset.cron;
  cron.dispatchEvent(new Event("input", { bubbles: true }));
});
