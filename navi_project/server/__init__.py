"""The processes: starting them, the web server and the Celery worker."""
