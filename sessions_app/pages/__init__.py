"""The pages under /app/."""
