// "Enable on this device": subscribes this browser to Web Push, or says why it cannot.
const { key, worker, url } = document.getElementById("push").dataset;
const button = document.getElementById("enable-push");
const problem = document.getElementById("push-problem");

function explain(text) {
  problem.textContent = text;
  problem.hidden = false;
}

function obstacle() {
  if (!isSecureContext) return "Browsers allow push only over HTTPS or on localhost.";
  if (!("PushManager" in window)) {
    return "This browser has no Web Push. On an iPhone or iPad, add navi to the Home Screen first.";
  }
  if (Notification.permission === "denied") {
    return "Notifications are blocked for this site. Allow them in the browser’s site settings.";
  }
}

function deviceName() {
  const first = (...names) => names.find((name) => navigator.userAgent.includes(name));
  const browser = first("Firefox", "Edg", "Chrome", "Safari")?.replace("Edg", "Edge");
  const system = first("iPhone", "iPad", "Android", "Windows", "Mac", "Linux");
  return [browser, system].filter(Boolean).join(" on ");
}

async function listedRow() {
  const registration = await navigator.serviceWorker.getRegistration(worker);
  const subscription = await registration?.pushManager.getSubscription();
  if (!subscription) return null;
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(subscription.endpoint));
  const hex = Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0"));
  return document.querySelector(`[data-digest="${hex.join("")}"]`);
}

/** `serviceWorker.ready` would wait for ever on a shared workspace's page, which is outside its scope. */
async function activeRegistration() {
  const registration = await navigator.serviceWorker.register(worker);
  while (!registration.active) {
    const coming = registration.installing ?? registration.waiting;
    if (!coming) throw new Error("Its service worker could not be installed.");
    await new Promise((resolve) => coming.addEventListener("statechange", resolve, { once: true }));
  }
  return registration;
}

async function enable() {
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error(obstacle() ?? "The browser was not given permission.");
  }
  const { pushManager } = await activeRegistration();
  // One that navi does not list is dead, another account's, or made for another key.
  await (await pushManager.getSubscription())?.unsubscribe();
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  const response = await fetch(url, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...JSON.parse(document.body.getAttribute("hx-headers")) },
    body: JSON.stringify({ ...subscription.toJSON(), label: deviceName() }),
  });
  if (!response.ok) throw new Error((await response.json()).detail);
  location.reload();
}

button.addEventListener("click", async () => {
  button.disabled = true;
  await enable().catch(({ message }) => explain(`Push could not be enabled. ${message}`));
  button.disabled = false;
});

if (obstacle()) {
  explain(obstacle());
} else {
  const row = await listedRow();
  (row?.querySelector("[data-this-device]") ?? button).hidden = false;
}
