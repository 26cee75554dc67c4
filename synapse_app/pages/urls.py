from synapse_app.pages import (
    activity,
    backtests,
    bots,
    checklist,
    instructions,
    moving,
    permissions,
    pins,
    preferences,
    rules,
    targets,
    upcoming,
)

urlpatterns = [
    *activity.urlpatterns,
    *backtests.urlpatterns,
    *bots.urlpatterns,
    *checklist.urlpatterns,
    *instructions.urlpatterns,
    *permissions.urlpatterns,
    *moving.urlpatterns,
    *pins.urlpatterns,
    *preferences.urlpatterns,
    *rules.urlpatterns,
    *targets.urlpatterns,
    *upcoming.urlpatterns,
]
