// A blocking classic script, because a module would run after the first paint and flash.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "system";
