// Proposes the browser's time zone. It is no module, so that it runs before the page is painted.
{
  const form = document.getElementById("zone-proposal");
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  form.querySelector("strong").textContent = form.elements.time_zone.value = zone;
  form.hidden = zone === form.dataset.zone;
}
