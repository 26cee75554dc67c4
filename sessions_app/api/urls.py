from sessions_app.api import (
    approvals,
    connections,
    notifications,
    profiles,
    push_subscriptions,
    sessions,
)

urlpatterns = [
    *approvals.urlpatterns,
    *connections.urlpatterns,
    *notifications.urlpatterns,
    *profiles.urlpatterns,
    *push_subscriptions.urlpatterns,
    *sessions.urlpatterns,
]
