"""Activity: every delivery, and the receipt of each."""

from synapse_app.pages.activity import banners, chart, listing, receipt, review, selection

urlpatterns = [
    *listing.urlpatterns,
    *banners.urlpatterns,
    *chart.urlpatterns,
    *receipt.urlpatterns,
    *review.urlpatterns,
    *selection.urlpatterns,
]
