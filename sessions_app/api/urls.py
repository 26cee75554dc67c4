from sessions_app.api import (
    approvals,
    channels,
    connections,
    files,
    notes,
    notifications,
    profiles,
    push_subscriptions,
    sessions,
    shares,
    tokens,
    workspaces,
)

urlpatterns = [
    *approvals.urlpatterns,
    *channels.urlpatterns,
    *files.urlpatterns,
    *notes.urlpatterns,
    *connections.urlpatterns,
    *notifications.urlpatterns,
    *profiles.urlpatterns,
    *push_subscriptions.urlpatterns,
    *sessions.urlpatterns,
    *shares.urlpatterns,
    *tokens.urlpatterns,
    *workspaces.urlpatterns,
]
