"""Django admin for events and reactions. Importing a module registers its models."""

from synapse_app.admin import clock, deliveries, outbox, routing, settings, staff_group, targets

__all__ = ["clock", "deliveries", "outbox", "routing", "settings", "staff_group", "targets"]
