"""Activity: every delivery, and the receipt of each."""

from synapse_app.pages.activity import banners, chart, costs, listing, receipt, review, selection

urlpatterns = [
    *listing.urlpatterns,
    *banners.urlpatterns,
    *chart.urlpatterns,
    *costs.urlpatterns,
    *receipt.urlpatterns,
    *review.urlpatterns,
    *selection.urlpatterns,
]
