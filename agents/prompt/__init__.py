"""What a model is sent: the prompts, and fitting them and the tools into its window."""
