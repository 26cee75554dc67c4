"""What each kind of connection needs to know."""

from agents.drivers.configs.base import Config
from agents.drivers.configs.bots import BOT_TOKEN, SlackBot, TelegramBot
from agents.drivers.configs.fields import Secret, Text, WebUrl, clean_address
from agents.drivers.configs.mailbox import Mailbox
from agents.drivers.configs.mcp import McpHttpServer, McpServer, McpStdioServer
from agents.drivers.configs.sign_in import SignsIn
from agents.drivers.configs.ssh import SshHost
from agents.drivers.configs.web import Feed, HttpApi

__all__ = [
    "BOT_TOKEN",
    "Config",
    "Feed",
    "HttpApi",
    "Mailbox",
    "McpHttpServer",
    "McpServer",
    "McpStdioServer",
    "Secret",
    "SignsIn",
    "SlackBot",
    "SshHost",
    "TelegramBot",
    "Text",
    "WebUrl",
    "clean_address",
]
