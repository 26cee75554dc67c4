{% load static workspaces %}// Shows navi's pushes. It caches nothing, and handles no request.
self.addEventListener("install", () => self.skipWaiting());

self.addEventListener("push", (event) => {
  const { title, body, level, tag, url, acknowledge } = event.data.json();
  event.waitUntil(
    self.registration.showNotification(title, {
      body,
      tag,
      data: { url, acknowledge },
      actions: acknowledge ? [{ action: "acknowledge", title: "Acknowledge" }] : [],
      icon: "{% static 'img/icon-192.png' %}",
      requireInteraction: level === "intervention",
    }),
  );
});

self.addEventListener("notificationclick", (event) => {
  const { data } = event.notification;
  event.notification.close();
  // A notification that was shown before an upgrade holds only its address.
  event.waitUntil(event.action ? acknowledge(data) : self.clients.openWindow(data.url ?? data));
});

// A press that did not count must not pass for one that did.
async function acknowledge(data) {
  let body = "navi could not be reached. Tap here to acknowledge in the app.";
  try {
    const answer = await fetch("{% site_url 'answers' %}?device", { method: "POST", body: data.acknowledge });
    if (answer.ok) return;
    body = (await answer.json()).detail;
  } catch {}
  await self.registration.showNotification("Your press did not count", { body, data });
}
