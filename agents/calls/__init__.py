"""Reading the tool calls that a model writes, and the schemas that they follow."""
