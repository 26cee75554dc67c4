from django.db import models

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
