from sessions_app.api import (
    approvals,
    connections,
    grants,
    notifications,
    profiles,
    push_subscriptions,
    sessions,
)

urlpatterns = [
    *approvals.urlpatterns,
    *connections.urlpatterns,
    *grants.urlpatterns,
    *notifications.urlpatterns,
    *profiles.urlpatterns,
    *push_subscriptions.urlpatterns,
    *sessions.urlpatterns,
]
