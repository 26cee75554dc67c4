"""Whose it is: workspaces, their members and invitations, and who may do what in them."""
