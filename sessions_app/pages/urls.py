from sessions_app.pages import (
    account,
    approvals,
    audit,
    channels,
    connections,
    first_run,
    installable,
    invitations,
    login,
    notes,
    notifications,
    sessions,
)

urlpatterns = [
    *account.urlpatterns,
    *approvals.urlpatterns,
    *audit.urlpatterns,
    *channels.urlpatterns,
    *notes.urlpatterns,
    *connections.urlpatterns,
    *first_run.urlpatterns,
    *installable.urlpatterns,
    *invitations.urlpatterns,
    *login.urlpatterns,
    *notifications.urlpatterns,
    *sessions.urlpatterns,
]
