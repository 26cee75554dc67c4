from sessions_app.pages import (
    account,
    approvals,
    connections,
    first_run,
    installable,
    login,
    notifications,
    sessions,
)

urlpatterns = [
    *account.urlpatterns,
    *approvals.urlpatterns,
    *connections.urlpatterns,
    *first_run.urlpatterns,
    *installable.urlpatterns,
    *login.urlpatterns,
    *notifications.urlpatterns,
    *sessions.urlpatterns,
]
