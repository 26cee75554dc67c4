"""What every view of the API builds on."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar, cast

from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, URLResolver
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.serializers import Serializer
from rest_framework.views import APIView
from rest_framework.viewsets import ModelViewSet, ViewSetMixin

from sessions_app.accounts import scopes
from sessions_app.api import unknown_names
from sessions_app.api.parsers import read_query
from sessions_app.models import ApiToken, Membership, User, Workspace
from sessions_app.workspaces import access

M = TypeVar("M", bound=Model)
V = TypeVar("V", bound=type[APIView])

OWNER, RESPONDER, VIEWER = Membership.Role.values


# A view that acts in the caller's workspace. A docstring would describe every route in the schema.
class WorkspaceMixin(APIView):
    open_to: ClassVar[Mapping[str, str]] = {}
    """The lowest role for each action, or method, where that is not the default: any member may
    read, and it takes an owner to write."""

    @cached_property
    def membership(self) -> Membership:
        # The schema is written with no caller, and only looks at the model of a queryset.
        if getattr(self, "swagger_fake_view", False):
            return Membership(user=User(pk=0), workspace=Workspace(pk=0))
        return access.enter(cast(User, self.request.user), self.slug, token=self.token)

    @property
    def slug(self) -> str:
        return self.request.headers.get(access.HEADER, "")

    @property
    def token(self) -> ApiToken | None:
        return cast(ApiToken | None, self.request.auth)

    def role_for(self, method: str) -> str:
        name = getattr(self, "action", None) or method.lower()
        return self.open_to.get(name, VIEWER if method in SAFE_METHODS else OWNER)

    def scope_for(self, method: str) -> str:
        return scopes.Scope.READ if method in SAFE_METHODS else scopes.Scope.WRITE

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with scopes.request():
            return super().dispatch(request, *args, **kwargs)

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        access.require(self.membership, self.role_for(request.method or ""))
        scopes.admit(self.token, self.scope_for(request.method or ""))

    @property
    def user(self) -> User:
        return self.membership.user

    @property
    def workspace(self) -> Workspace:
        return self.membership.workspace

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        # DRF takes a chunked body, which has no Content-Length, for an empty one.
        # A form with files is not read whole, since it may be over the limit on other bodies.
        if not request.content_type.startswith("multipart/form-data"):
            request.META["CONTENT_LENGTH"] = str(len(request.body))
        super().initial(request, *args, **kwargs)
        if request.method != "OPTIONS" and request.method in self.allowed_methods:
            unknown_names.refuse(request)

    def read_body(self, shape: type[Serializer[Any]], *, partial: bool = False) -> dict[str, Any]:
        # No body at all would count as an HTML form, in which a missing boolean is false.
        data = self.request.data or {}
        body = shape(data=data, partial=partial, context={"request": self.request, "view": self})
        body.is_valid(raise_exception=True)
        return body.validated_data

    def read_query(self, shape: type[Serializer[Any]]) -> dict[str, Any]:
        return read_query(self.request, shape)


# What is the caller's own, whatever their role in the workspace that they name.
class PersonMixin(WorkspaceMixin):
    def role_for(self, method: str) -> str:
        return VIEWER

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        access.require_whole_account(self.token)


class Collection(WorkspaceMixin, ModelViewSet[M]):
    http_method_names = ["get", "post", "patch", "delete", "head", "options"]


def summaries(one: str, many: str) -> Callable[[V], V]:
    """Names a Collection's five routes in the schema."""
    return extend_schema_view(
        list=extend_schema(summary=f"List {many}"),
        create=extend_schema(summary=f"Add {one}"),
        retrieve=extend_schema(summary=f"Read {one}"),
        partial_update=extend_schema(summary=f"Change {one}"),
        destroy=extend_schema(summary=f"Delete {one}"),
    )


def page_of(view: GenericAPIView[Any], rows: QuerySet[Any] | Sequence[Any]) -> Response:
    page = view.paginate_queryset(rows)
    return view.get_paginated_response(view.get_serializer(page, many=True).data)


def routes(prefix: str, viewset: type[ViewSetMixin], name: str) -> list[URLPattern | URLResolver]:
    """A viewset's URLs, with no trailing slash, named `{name}-list`, `{name}-detail` and so on."""
    router = SimpleRouter(trailing_slash=False)
    router.register(prefix, viewset, basename=name)
    return router.urls
