const viewer = document.getElementById("viewer");

SwaggerUIBundle({
  domNode: viewer,
  url: viewer.dataset.schemaUrl,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // Lets "Try it out" work with the browser's login.
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = viewer.dataset.csrfToken;
    return request;
  },
});
