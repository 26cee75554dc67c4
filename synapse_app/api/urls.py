from synapse_app.api import (
    backtests,
    bots,
    deliveries,
    grants,
    holds,
    pins,
    rules,
    settings,
    targets,
    timers,
    versions,
)

urlpatterns = [
    *backtests.urlpatterns,
    *bots.urlpatterns,
    *deliveries.urlpatterns,
    *grants.urlpatterns,
    *holds.urlpatterns,
    *pins.urlpatterns,
    *rules.urlpatterns,
    *settings.urlpatterns,
    *targets.urlpatterns,
    *timers.urlpatterns,
    *versions.urlpatterns,
]
