"""A form for each kind of connection. The drivers' configs do the checking and give the help."""

from collections.abc import Mapping
from typing import Any, ClassVar

from django import forms
from django.utils.text import capfirst

from agents.drivers import ssh_patterns
from agents.drivers.configs import Config
from agents.drivers.ssh_keys import fingerprint
from sessions_app.connections import connections
from sessions_app.models import Connection, Workspace
from sessions_app.pages.access import offer
from sessions_app.pages.editing import EditForm
from sessions_app.trust.names import Names
from sessions_app.trust.parties import MEMBERS, NOTES

Kind = Connection.Kind

_SECURITY = {"tls": "TLS", "starttls": "STARTTLS", "none": "None"}
_VERBATIM = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


def line(label: str, *, required: bool = True, **attrs: str) -> forms.CharField:
    widget = forms.TextInput(_VERBATIM | attrs)
    return forms.CharField(label=label, required=required, widget=widget)


def lines(label: str, *, required: bool = False, **attrs: str) -> forms.CharField:
    widget = forms.Textarea(_VERBATIM | {"rows": "3"} | attrs)
    return forms.CharField(label=label, required=required, widget=widget)


def secret_line(label: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, required=False, strip=False, widget=widget)


def secret_lines(label: str, **attrs: str) -> forms.CharField:
    widget = _SecretTextarea(_VERBATIM | {"rows": "3", "data-secret": ""} | attrs)
    return forms.CharField(label=label, required=False, widget=widget)


class _SecretTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


def _as_typed(config: Config) -> dict[str, Any]:
    return {
        name: "\n".join(map(str, value)) if isinstance(value, list) else value
        for name, value in config.shown().items()
    }


class ConnectionForm(EditForm, forms.Form):
    kind: ClassVar[str]
    pairs_its_maker: ClassVar[bool] = False
    is_copyable: ClassVar[bool] = True
    NOT_COPIED: ClassVar[tuple[str, ...]] = ()
    """Settings that no two connections would share. Credentials are never copied either."""

    name = line("Name", maxlength="40")
    forget = forms.BooleanField(
        label="Remove the stored credentials",
        required=False,
        help_text="Those that you enter above are kept.",
    )
    profiles = forms.MultipleChoiceField(
        label="Profiles that may use it", required=False, widget=forms.CheckboxSelectMultiple
    )

    private = forms.BooleanField(
        label="Nobody outside can read what it is sent",
        required=False,
        help_text="The agent may then tell it anything. A forge, a wiki or a proxy is not private.",
    )
    hears = forms.MultipleChoiceField(
        label="Otherwise, what it may hear without asking",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Its answers could talk the agent into sending it what you tick. For the rest, "
        "navi asks once, when it first matters.",
    )

    def __init__(
        self,
        data: Any = None,
        *,
        workspace: Workspace,
        connection: Connection | None = None,
        like: Connection | None = None,
    ) -> None:
        """It edits `connection`, or else makes a new one, which can start out `like` another."""
        super().__init__(data)
        self.is_stored = connection is not None
        if not (workspace.is_personal or self.pairs_its_maker):
            self.fields.pop("owner_id", None)  # Each member pairs their own account.
        self._model = connections.CONFIGS[self.kind]
        self._settings = [name for name in self.fields if name in self._model.model_fields]
        self._offer_profiles(workspace)
        self._offer_shares(workspace, connection)
        self.fields["name"].help_text = "What you and the agent call it: a-z, 0-9, - and _."
        for name in self._settings:
            described = self._model.model_fields[name]
            self.fields[name].help_text = described.description or ""
            if isinstance(described.default, int | str):
                self.initial[name] = described.default
        for name in self._model.CREDENTIALS:
            # A credential is never sent back, so after an error the browser keeps what was typed.
            self.fields[name].widget.attrs["hx-preserve"] = "true"
        stored = self._show(connection) if connection else []
        if like:
            self._start_like(like)
        if not stored or self._model.model_fields[self._model.CREDENTIALS[0]].is_required():
            del self.fields["forget"]
        credentials_end = self._settings.index(self._model.CREDENTIALS[-1]) + 1
        before, after = self._settings[:credentials_end], self._settings[credentials_end:]
        self.order_fields(["name", *before, "forget", *after, "diagnostics", "profiles", "private"])

    def as_arguments(self) -> dict[str, Any]:
        """For `connections.create` and `update`. A blank credential is an omitted one."""
        typed = self.cleaned_data
        config = {
            name: typed[name]
            for name in self._settings
            if typed[name] or typed.get("forget") or name not in self._model.CREDENTIALS
        }
        arguments = {"name": typed["name"], "config": config, "profiles": typed.get("profiles")}
        return arguments | ({"private": typed["private"]} if "private" in typed else {})

    def _offer_shares(self, workspace: Workspace, connection: Connection | None) -> None:
        """Only as it is added. From then on its shares are under Permissions."""
        self.initial["private"] = connection.private if connection else self.kind == Kind.SSH
        if self.kind not in connections.ANSWERING_KINDS:
            del self.fields["private"], self.fields["hears"]
        elif connection or self.initial["private"]:
            del self.fields["hears"]
        else:
            names = Names(workspace)
            uses = {
                MEMBERS: "To use it in a chat or a schedule.",
                **dict.fromkeys(names.targets, "To use it in reactions to them."),
                NOTES: "Without this, a run that can use it is not handed your notes.",
            }
            labels = [f"{capfirst(names.sources([source]))}\n{use}" for source, use in uses.items()]
            offer(self, "hears", zip(uses, labels, strict=True))

    def _offer_profiles(self, workspace: Workspace) -> None:
        suited = connections.suited_profiles(workspace, self.kind)
        field = self.fields["profiles"]
        assert isinstance(field, forms.MultipleChoiceField)
        field.choices = [(p.id, f"{p.name}\n{p.description}") for p in suited]
        self.initial["profiles"] = [profile.id for profile in suited]
        if not suited:
            del self.fields["profiles"]

    def _start_like(self, original: Connection) -> None:
        settings = _as_typed(connections.config_of(original))
        self.initial.update(
            (name, v) for name, v in settings.items() if name not in self.NOT_COPIED
        )
        self.initial.update(profiles=original.profiles, private=original.private)

    def _show(self, connection: Connection) -> list[str]:
        config = connections.config_of(connection)
        self.initial.update(_as_typed(config), name=connection.name, profiles=connection.profiles)
        for name in config.stored_credentials:
            self.fields[name].widget.attrs["placeholder"] = "Stored. Leave empty to keep it."
        return config.stored_credentials


class TelegramForm(ConnectionForm):
    kind = Kind.TELEGRAM
    is_copyable = False

    token = secret_line("Bot token")
    allowed_chats = lines("Allowed chats")
    owner_id = forms.IntegerField(label="Your account's id, if you know it", required=False)


class HostKeyForm(forms.Form):
    address = line("Address", placeholder="web1.example.com")
    port = forms.IntegerField(min_value=1, max_value=65535)
    host_key = lines("Host key", placeholder="ssh-ed25519 AAAA…")


class SshForm(ConnectionForm, HostKeyForm):
    kind = Kind.SSH
    NOT_COPIED = ("address", "host_key")

    username = line("Username")
    private_key = secret_lines("Private key")
    password = secret_line("Password")
    time_limit = forms.IntegerField()
    safe_commands = lines("Safe commands, one a line", placeholder="uptime\ndf -h")
    safe_patterns = lines("Safe patterns, one a line", placeholder="systemctl status *")
    diagnostics = forms.BooleanField(
        label="Add a reviewed set of read-only diagnostics",
        required=False,
        help_text=" · ".join(ssh_patterns.DIAGNOSTICS),
    )

    @staticmethod
    def patterns_in(typed: Mapping[str, Any]) -> list[str]:
        own = [line for line in typed.get("safe_patterns", "").splitlines() if line.strip()]
        return [
            *dict.fromkeys([*own, *(ssh_patterns.DIAGNOSTICS if typed.get("diagnostics") else ())])
        ]

    def as_arguments(self) -> dict[str, Any]:
        arguments = super().as_arguments()
        arguments["config"]["safe_patterns"] = self.patterns_in(self.cleaned_data)
        return arguments

    @property
    def starred_commands(self) -> list[str]:
        return [line for line in (self["safe_commands"].value() or "").splitlines() if "*" in line]

    @property
    def pinned_fingerprint(self) -> str:
        key = None if self.is_bound else self.initial.get("host_key")
        return fingerprint(key) if key else ""


class McpHttpForm(ConnectionForm):
    kind = Kind.MCP_HTTP

    url = line("URL", placeholder="https://mcp.example.com/mcp", inputmode="url")
    headers = secret_lines("Headers, one a line", placeholder="Authorization: Bearer …")
    oauth_client_id = line("OAuth client id", required=False)
    oauth_client_secret = secret_line("OAuth client secret")
    oauth_scopes = lines("OAuth scopes, one a line", rows="2")
    time_limit = forms.IntegerField()


class McpStdioForm(ConnectionForm):
    kind = Kind.MCP_STDIO

    command = line("Command", placeholder="uvx")
    args = lines("Arguments, one a line", placeholder="mcp-server-time")
    env = secret_lines("Variables, one a line", placeholder="API_TOKEN=…")
    time_limit = forms.IntegerField()


class HttpForm(ConnectionForm):
    kind = Kind.HTTP

    url = line("Base URL", placeholder="https://api.example.com/v1", inputmode="url")
    headers = secret_lines("Headers, one a line", placeholder="Authorization: Bearer …")
    description = lines("Description")
    time_limit = forms.IntegerField()
    safe_requests = lines("Safe requests, one a line", placeholder="POST /issues/*/labels")


class SlackForm(ConnectionForm):
    kind = Kind.SLACK
    is_copyable = False

    token = secret_line("Bot token")
    team_id = line("Workspace", required=False)


class MailboxForm(ConnectionForm):
    kind = Kind.IMAP

    host = line("Server", placeholder="imap.example.com")
    port = forms.IntegerField()
    security = forms.ChoiceField(choices=_SECURITY)
    username = line("Username")
    password = secret_line("Password")
    oauth_issuer = line("Or sign in with", required=False, placeholder="microsoft")
    oauth_client_id = line("OAuth client id", required=False)
    oauth_client_secret = secret_line("OAuth client secret")
    oauth_scopes = lines("OAuth scopes, one a line", rows="2")
    folder = line("Folder")
    interval = forms.IntegerField()
    smtp_host = line("SMTP server", required=False, placeholder="smtp.example.com")
    smtp_port = forms.IntegerField(label="SMTP port", required=False)
    smtp_security = forms.ChoiceField(label="SMTP security", choices=_SECURITY, required=False)
    sender_address = line("Address that answers come from", required=False, inputmode="email")
    sender_name = forms.CharField(label="Name that answers come from", required=False)

    def as_arguments(self) -> dict[str, Any]:
        arguments = super().as_arguments()
        for name in ("smtp_port", "smtp_security"):
            arguments["config"][name] = arguments["config"][name] or self.initial[name]
        return arguments


class FeedForm(ConnectionForm):
    kind = Kind.FEED
    NOT_COPIED = ("url",)

    url = line("URL", placeholder="https://example.com/feed.xml", inputmode="url")
    headers = secret_lines("Headers, one a line", placeholder="Authorization: Bearer …")
    interval = forms.IntegerField()


FORMS: dict[str, type[ConnectionForm]] = {
    form.kind: form
    for form in (
        TelegramForm,
        SshForm,
        McpHttpForm,
        McpStdioForm,
        HttpForm,
        SlackForm,
        MailboxForm,
        FeedForm,
    )
}
