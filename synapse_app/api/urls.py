from synapse_app.api import (
    backtests,
    bots,
    costs,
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
    *costs.urlpatterns,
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
