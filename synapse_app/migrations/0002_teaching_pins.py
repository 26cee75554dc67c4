from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("synapse_app", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="pin",
            name="gist",
            field=models.TextField(
                blank=True, help_text="The event in short, as JSON, if it teaches."
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="teaches",
            field=models.BooleanField(
                default=False, help_text="The dispatcher gets it as an example for similar events."
            ),
        ),
    ]
