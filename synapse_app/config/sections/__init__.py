"""One class for each top-level key of the file."""

from synapse_app.config.section import Section
from synapse_app.config.sections.channels import Channels
from synapse_app.config.sections.connections import Connections
from synapse_app.config.sections.on_call import OnCall
from synapse_app.config.sections.permissions import Permissions
from synapse_app.config.sections.pins import Pins
from synapse_app.config.sections.rules import Rules
from synapse_app.config.sections.settings import (
    DispatcherInstructions,
    Instructions,
    Settings,
    Starters,
)
from synapse_app.config.sections.shares import Shares
from synapse_app.config.sections.targets import Targets
from synapse_app.config.sections.timers import Expectations, Schedules

SECTIONS: list[type[Section]] = [
    Settings,
    Instructions,
    DispatcherInstructions,
    Starters,
    Connections,
    Channels,
    Targets,
    Rules,
    Schedules,
    Expectations,
    Permissions,
    Shares,
    OnCall,
    Pins,
]
"""In the order in which they are applied. Each may name things of those before it."""
