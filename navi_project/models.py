from django.db import models


class CacheEntry(models.Model):
    """The table of Django's database cache. As a model, it is made with all the others.

    allauth counts wrong codes there, and notes used ones. That has to hold across processes and
    restarts, and while Redis is down.
    """

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "navi_cache"

    def __str__(self) -> str:
        return self.cache_key
