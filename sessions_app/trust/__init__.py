"""Who said it, and who may hear it. `rule` decides; all other code only states facts to it."""
