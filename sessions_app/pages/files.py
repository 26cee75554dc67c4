"""The download of a file, from a receipt or a session."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_safe

from sessions_app.errors import Refusal
from sessions_app.files import downloads
from sessions_app.models import File
from sessions_app.pages.access import UserRequest
from sessions_app.pages.workspaces import follows_a_move


@login_required
@require_safe
@follows_a_move(File)
def download(request: UserRequest, pk: int) -> HttpResponseBase:
    file = get_object_or_404(request.workspace.files, pk=pk)
    try:
        return downloads.response(request, file)
    except Refusal as refusal:
        messages.error(request, f"“{file}” cannot be downloaded. {refusal}")
        return redirect(file.session or request.workspace.page_url("/app/"))


urlpatterns = [path("files/<int:pk>", download, name="file")]
