import factory
from django.contrib.auth.hashers import make_password

from sessions_app.models import Session, User
from sessions_app.workspaces import members
from synapse_app.models import Rule, Target
from synapse_app.targets import targets

PASSWORD = "correct horse battery"


class UserFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = User

    class Params:
        admin = factory.Trait(role="admin", is_staff=True, is_superuser=True)

    username = factory.Sequence("user{}".format)
    password = factory.LazyFunction(lambda: make_password(PASSWORD))


class TargetFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Target

    workspace = factory.LazyFunction(lambda: UserFactory().workspace)
    token_ref = factory.Sequence("target{}".format)

    @classmethod
    def _create(cls, model_class, **fields):
        return targets.create(**fields)


class SessionFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Session

    workspace = factory.LazyFunction(lambda: UserFactory().workspace)
    profile_id = "assistant"
    special = False
    sources = factory.LazyAttribute(lambda session: ["target:some"] if session.special else [])


class RuleFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Rule

    workspace = factory.LazyFunction(lambda: UserFactory().workspace)
    position = factory.Sequence(int)
    action = "ignore"


def member_of(workspace, role, **fields):
    """A new person with this role in a shared workspace."""
    return members.add(workspace=workspace, user=UserFactory(**fields), role=role).user
