"""The addresses that people and browsers try first."""

from django.templatetags.static import static
from django.urls import path
from django.views.generic import RedirectView

to_the_app = RedirectView.as_view(pattern_name="home")

urlpatterns = [
    path("", to_the_app),
    path("app", to_the_app),
    path("favicon.ico", RedirectView.as_view(url=static("img/icon-192.png"))),
]
