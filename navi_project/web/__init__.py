"""What is served besides the apps' own pages and routes."""
