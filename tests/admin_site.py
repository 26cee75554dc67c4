"""Works in Django admin as a browser would."""

from html.parser import HTMLParser

from django.contrib.auth.models import Group, Permission
from django.test import Client
from django.urls import reverse

from synapse_app.admin import staff_group
from tests.factories import UserFactory


def url(thing, view="change"):
    """Of a row's page, or with a model and "changelist" or "add", of those."""
    name = f"admin:{thing._meta.app_label}_{thing._meta.model_name}_{view}"
    return reverse(name, args=[] if isinstance(thing, type) else [thing.pk])


class Form(HTMLParser):
    """What a browser would post from a page, with its CRLF line ends."""

    def __init__(self, response):
        super().__init__()
        self.values, self.open = {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name, kind = attributes.get("name"), attributes.get("type")
        if tag == "input" and kind in ("checkbox", "radio"):
            self.values |= {name: attributes.get("value", "on")} if "checked" in attributes else {}
        elif tag == "input" and name and kind != "submit":
            self.values[name] = attributes.get("value", "").replace("\n", "\r\n")
        elif tag in ("select", "textarea"):
            self.open = name
        elif tag == "option" and "selected" in attributes:
            self.values[self.open] = attributes["value"]

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.values[self.open] = self.text.removeprefix("\n").replace("\n", "\r\n")

    def handle_data(self, text):
        self.text = text


class Operator(Client):
    def __init__(self, user):
        super().__init__()
        self.user = user
        self.force_login(user, backend="django.contrib.auth.backends.ModelBackend")

    def submit(self, page, **changes):
        """Post a page's form with these changes. None unticks a box."""
        values = {k: v for k, v in (Form(page).values | changes).items() if v is not None}
        return self.post(page.request["PATH_INFO"], values)

    def edit(self, row, **changes):
        return self.submit(self.get(url(row)), **changes)

    def add(self, model, **values):
        return self.submit(self.get(url(model, "add")), **values)

    def remove(self, row):
        return self.post(url(row, "delete"), {"post": "yes"})

    def act(self, action, *rows, **more):
        values = {"action": action, "_selected_action": [row.pk for row in rows], **more}
        return self.post(url(type(rows[0]), "changelist"), values, follow=True)


def staff():
    member = UserFactory(is_staff=True)
    member.groups.add(Group.objects.get(name=staff_group.NAME))
    return Operator(member)


def staff_with_every_permission():
    member = UserFactory(is_staff=True)
    member.user_permissions.set(Permission.objects.all())
    return Operator(member)


def superuser():
    return Operator(UserFactory(admin=True))


def errors(page):
    return page.context["adminform"].form.errors
