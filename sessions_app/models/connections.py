from typing import Any, ClassVar

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents.drivers.configs import Mailbox, McpHttpServer, SignsIn
from sessions_app.encryption import EncryptedTextField
from sessions_app.models.workspaces import Held, Workspace


class Connection(Held):
    """A user's access to something that tools act on."""

    class Kind(models.TextChoices):
        TELEGRAM = "telegram", "Telegram bot"
        SSH = "ssh", "SSH host"
        MCP_HTTP = "mcp_http", "MCP server (HTTP)"
        MCP_STDIO = "mcp_stdio", "MCP server (stdio)"
        HTTP = "http", "HTTP API or site"
        SLACK = "slack", "Slack bot"
        IMAP = "imap", "Mailbox (IMAP)"
        FEED = "feed", "Feed or page"

    SIGNING_IN: ClassVar[dict[str, type[SignsIn]]] = {
        Kind.MCP_HTTP: McpHttpServer,
        Kind.IMAP: Mailbox,
    }

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="connections", db_index=False
    )
    kind = models.CharField(max_length=20, choices=Kind)
    name = models.SlugField(max_length=40, db_index=False)
    config = EncryptedTextField(help_text="The driver's settings and credentials, as JSON.")
    profiles = models.JSONField(default=list, help_text="Ids of the profiles that may use it.")
    private = models.BooleanField(
        default=False, help_text="Nobody outside can read what it is sent, so it may hear anything."
    )
    tool_list = models.TextField(
        blank=True, editable=False, help_text="What an MCP server last said it offers, as JSON."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_connection")]

    def __str__(self) -> str:
        return self.name

    @property
    def page(self) -> str:
        return f"/app/settings/connections/{self.pk}"

    @property
    def sign_in_config(self) -> SignsIn | None:
        """Its config, if it is of a kind that can sign in."""
        model = self.SIGNING_IN.get(self.kind)
        return model.model_validate_json(self.config) if model else None


class Authorization(models.Model):
    """A connection's OAuth sign-in: its tokens, and a new sign-in that is under way."""

    class Status(models.TextChoices):
        NEEDED = "needed", "Needs a sign-in"
        SIGNED_IN = "signed_in", "Signed in"
        EXPIRED = "expired", "The sign-in has expired"

    EMPTY: ClassVar[dict[str, Any]] = {
        "status": Status.NEEDED,
        "access_token": "",
        "renewal": "",
        "is_reusable": False,
        "expires_at": None,
        "renew_at": None,
        "claimed_until": None,
        "failures": 0,
        "problem": "",
    }
    """The fields of one that holds no tokens."""

    connection = models.OneToOneField(
        Connection, models.CASCADE, primary_key=True, related_name="authorization"
    )
    status = models.CharField(max_length=10, choices=Status, default=Status.NEEDED)
    signed_in_at = models.DateTimeField(null=True)
    access_token = EncryptedTextField(blank=True)
    expires_at = models.DateTimeField(null=True)
    renewal = EncryptedTextField(blank=True, help_text="The refresh token, and where it is sent.")
    is_reusable = models.BooleanField(
        default=False, help_text="The refresh token is known to work more than once."
    )
    renew_at = models.DateTimeField(null=True, db_index=True)
    claimed_until = models.DateTimeField(null=True, help_text="By the worker that is renewing it.")
    version = models.PositiveIntegerField(default=0, help_text="It fences a worker's writes.")
    failures = models.PositiveIntegerField(default=0, help_text="Of renewals, in a row.")
    problem = models.TextField(blank=True)

    state = EncryptedTextField(blank=True, help_text="Of the sign-in that is under way.")
    pending = EncryptedTextField(blank=True, help_text="What finishing that sign-in needs.")
    started_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )

    def __str__(self) -> str:
        return f"Sign-in of connection {self.pk}"

    @property
    def is_renewing(self) -> bool:
        return self.claimed_until is not None and self.claimed_until > timezone.now()
