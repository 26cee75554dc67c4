"""A workspace's set-up as a YAML file: exporting it, planning it and applying it."""
