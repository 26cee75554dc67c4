from synapse_app.api import (
    backtests,
    bots,
    deliveries,
    holds,
    pins,
    rules,
    settings,
    targets,
    versions,
)

urlpatterns = [
    *backtests.urlpatterns,
    *bots.urlpatterns,
    *deliveries.urlpatterns,
    *holds.urlpatterns,
    *pins.urlpatterns,
    *rules.urlpatterns,
    *settings.urlpatterns,
    *targets.urlpatterns,
    *versions.urlpatterns,
]
