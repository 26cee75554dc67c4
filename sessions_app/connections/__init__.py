"""A user's access to the services that tools act on."""
