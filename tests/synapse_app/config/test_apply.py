from importlib import import_module

import pytest
from django.apps import apps
from drf_spectacular.drainage import GENERATOR_STATS

from agents.scripted import call
from sessions_app.api import unknown_names
from sessions_app.connections import connections
from sessions_app.consent import approvals
from sessions_app.models import AuditEntry, Authorization, Connection
from synapse_app.backtests import pins
from synapse_app.models import Target
from tests import acts
from tests.factories import RuleFactory, TargetFactory, member_of
from tests.navi_project.commands import manage
from tests.rest import client_of, refusal
from tests.servers.bot_api import ACCEPT
from tests.servers.bot_api import refusal as telegram_refusal
from tests.synapse_app.config.set_ups import HOST_KEY
from tests.test_isolation import rows

FILE = """\
instructions: |
  Be brief.
connections:
  - name: wiki
    kind: http
    config:
      url: https://wiki.example.com
      headers:
        Authorization: Bearer ${WIKI_TOKEN}
targets:
  - token_ref: forge
    scheme: github
    secret: ${FORGE_SECRET}
rules:
  - name: Stars
    target: forge
    event_type: star.*
    condition: payload.quiet
    action: ignore
"""


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", "hush-wiki")
    monkeypatch.setenv("FORGE_SECRET", "hush-hush-hush-forge")


def header():
    return connections.config_of(Connection.objects.get()).revealed()["headers"]["Authorization"]


def rule_names(user):
    return [rule.name for rule in user.workspace.rules.all()]


def put(api, text, query=""):
    return api.put(f"/config{query}", text, content_type="application/yaml")


def test_a_plan_changes_nothing_and_neither_does_a_second_application(apply, admin):
    stored = rows()
    plan = apply(FILE, "--plan")
    assert (plan.status, rows()) == (2, stored)
    assert "Add the rule “Stars”:\n  +name: Stars\n  +target: forge" in plan.out

    applied = apply(FILE)
    assert applied.out.endswith("4 changes made.\n")
    assert "hush" not in plan.out + applied.out + manage("export_config", admin).out
    assert (header(), Target.objects.get().secret) == ("Bearer hush-wiki", "hush-hush-hush-forge")
    assert admin.workspace.instruction_versions.get().editor == admin.username
    entry = AuditEntry.objects.get(action="config.applied")
    assert (entry.actor, entry.via) == (admin.username, "command")

    stored = rows()
    assert (apply(FILE, "--plan").status, apply(FILE).out, rows()) == (0, "No changes.\n", stored)


def test_an_omitted_field_is_reset_and_only_prune_deletes(apply, admin):
    RuleFactory(workspace=admin.workspace, name="Mine", position=0)
    apply(FILE)
    out = apply(FILE.replace("    condition: payload.quiet\n", "")).out
    assert "-condition: payload.quiet" in out
    assert "unless you give --prune:\n  rule “Mine”" in out
    assert rule_names(admin) == ["Mine", "Stars"]

    assert (
        "Delete the rule “Mine”" in apply("rules: [{name: stars, action: ignore}]", "--prune").out
    )
    assert rule_names(admin) == ["stars"]
    assert Connection.objects.exists(), "The file has no list of connections."


def test_rules_take_the_files_order_around_those_that_it_does_not_name(apply, admin):
    def listing(*names):
        return "rules:\n" + "".join(f"- {{name: {name}, action: ignore}}\n" for name in names)

    apply(listing("a", "mine", "b"))
    assert "Change the order of the rules" in apply(listing("new", "b", "a", "last")).out
    assert rule_names(admin) == ["new", "b", "mine", "a", "last"]


def test_an_unset_variable_keeps_a_secret_but_never_for_another_destination(apply, monkeypatch):
    apply(FILE)
    monkeypatch.setenv("FORGE_SECRET", "another-hush-hush-forge")
    monkeypatch.setenv("WIKI_TOKEN", "")
    out = apply(FILE).out
    assert "+secret: ${TARGET_FORGE_SECRET} (a new value)" in out
    assert (header(), out.count("Change the")) == ("Bearer hush-wiki", 1)
    moved = apply(FILE.replace("wiki.example", "evil.example"))
    assert moved.error.startswith("Line 8, headers: Set the variable WIKI_TOKEN, since a stored")
    monkeypatch.setenv("SECRET_KEY", "hush")
    assert "navi's own settings" in apply(FILE.replace("WIKI_TOKEN", "SECRET_KEY")).error


@pytest.mark.parametrize(
    ("address", "exported"),
    [
        ("https://x.example/s/hush1hush2hush3hush4-a_b=/mcp", "https://x.example/s/${KEY}/mcp"),
        (
            "https://x.example/rss?feed_token=hush-hush&a=b",
            "https://x.example/rss?feed_token=${KEY}&a=b",
        ),
        ("https://x.example/3f6c1a52-8f0e-4c57-9d0b-6f4a2f1e7c11", "https://x.example/${KEY}"),
        ("postgresql://ann:hush@db/shop", "postgresql://ann:${KEY}@db/shop"),
        ("--api-key=$hush-${HUSH}", "--api-key=${KEY}"),
        ("https://x.example/rss?k=hush&lang=de", "https://x.example/rss?k=${KEY}&lang=de"),
        ("https://x.example/private/Hu5hHush/rss", "https://x.example/private/${KEY}/rss"),
        ("https://hush@x.example/repo.git", "https://${KEY}@x.example/repo.git"),
        ("Authorization:Bearer hush hush", "Authorization:${KEY}"),
        ("AUTH=Bearer hush", "AUTH=Bearer ${KEY}"),
        ('x={"apiKey":"hush","a":1}', 'x={"apiKey":"${KEY}","a":1}'),
        ("https://x.example/2024-report-of-the-whole-company?week=1", None),
        ("https://x.example/Release2024/ReadMe", None),
        ("http://auth:8080/mcp", None),
        ("X-Api-Key:12345678", "X-Api-Key:${KEY}"),
        ("--header=X-Api-Key:hush", "--header=X-Api-Key:${KEY}"),
        ("--password=hush&hush hush", "--password=${KEY}"),
        ("postgresql://ann:hush@hush@db/shop", "postgresql://ann:${KEY}@db/shop"),
        ("https://x.example/3f6c1a528f0e4c57/rss", "https://x.example/${KEY}/rss"),
        ("https://x.example/rss?jwt=hush.hush.hush", "https://x.example/rss?jwt=${KEY}"),
        ("https://x.example/rss?access_code=hush", "https://x.example/rss?access_code=${KEY}"),
        ("https://x.example/rss?q=Open%20Software%20M%C3%BCnchen&country_code=DE", None),
        ("/home/ann/code:/workspace", None),
        ("/home/ann/.ssh/key:/root/key:ro", None),
        ("ghcr.io/ann/claude-code:latest", None),
    ],
)
def test_a_key_inside_an_address_is_a_secret_too(apply, admin, address, exported):
    config = {"command": "server", "args": [address]}
    connections.create(workspace=admin.workspace, kind="mcp_stdio", name="a", config=config)
    text = manage("export_config", admin).out
    assert f"- {exported or address}\n".replace("KEY", "CONNECTION_A_ARGS_1_KEY") in text
    assert apply(text, "--plan").status == 0


@pytest.mark.parametrize(
    "option", ["--token", "--api-key", "--apiKey", "--db-password", "-k", "--oauth2Bearer"]
)
def test_so_is_the_argument_after_an_option_that_names_a_key(apply, admin, option):
    config = {
        "command": "server",
        "args": [option, "hush", "--no-auth", "run", "--use-auth", "--port", "80"],
    }
    connections.create(workspace=admin.workspace, kind="mcp_stdio", name="a", config=config)
    text = manage("export_config", admin).out
    assert (text.count("${CONNECTION_A_ARGS_"), "hush" in text) == (1, False)
    assert apply(text, "--plan").status == 0


def test_an_unset_variable_keeps_no_address_whose_rest_was_edited(apply, monkeypatch):
    text = """\
connections:
  - {name: a, kind: mcp_stdio, config: {command: server, args: [v1, "--key=${WIKI_TOKEN}"]}}
  - {name: b, kind: mcp_http, config: {url: "https://x.example/v1?key=${WIKI_TOKEN}"}}
"""
    assert "hush" not in apply(text).out
    stored = connections.config_of(Connection.objects.get(name="a"))
    assert stored.args == ["v1", "--key=hush-wiki"]
    monkeypatch.setenv("WIKI_TOKEN", "hush-other")
    assert apply(text, "--plan").out.count("_KEY} (a new value)") == 2
    monkeypatch.delenv("WIKI_TOKEN")
    assert apply(text, "--plan").status == 0
    assert "the rest of this value has changed" in apply(text.replace("v1?", "v2?")).error
    assert "never sent to a new destination" in apply(text.replace("v1,", "v2,")).error


def test_a_plan_says_that_a_sign_in_would_end(apply):
    text = "connections: [{name: cal, kind: mcp_http, config: {url: 'https://x.example/v1'}}]"
    apply(text)
    Authorization.objects.create(connection=Connection.objects.get(), status="signed_in")
    assert "sign-in" not in apply(text.replace("url", "time_limit: 5, url"), "--plan").out
    assert "Delete the sign-in “cal”" in apply(text.replace("v1", "v2"), "--plan").out
    assert Authorization.objects.exists()


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("rules:", "rule:", "Line 14: There is no key “rule”. Did you mean rules?"),
        ("condition:", "conditon:", "Line 18: There is no field “conditon” here. Did you mean con"),
        ("target: forge", "target: froge", "Line 16, target: There is no target “froge”. Did you"),
        ("ignore", "ignroe", "Line 19: There is no action “ignroe”. Did you mean ignore?"),
        ("url:", "ulr:", "Line 7, ulr: There is no such setting. Did you mean url?"),
        ("payload.quiet", "payload.quiet ==", "Line 18, condition: "),
        ("payload.quiet", "!payload.quiet", "Line 18: YAML's tags are not taken. Put text in"),
        ("payload.quiet", "{payload.quiet}", "Line 18: condition takes text. Put text in quotes"),
        ("star.*", "*", "Line 17: This is not valid YAML"),
        ("star.*", '"star.*', "Line 17: This is not valid YAML"),
        ("    action: ignore", "    name: Again", "Line 19: name is on line 15 already."),
        ("    action: ignore\n", "", "Line 15, action: This field is required."),
        ("WIKI_TOKEN", "NOT_SET", "Line 8, headers: Set the variable NOT_SET, since none is"),
        ("${WIKI_TOKEN}", "$WIKI_TOKEN", "Line 8, headers: Write a reference as ${NAME}"),
        ("${FORGE_SECRET}", "${FORGE-SECRET-OF-MINE}", "Line 13, secret: Write a reference as"),
        ("${FORGE_SECRET}", "${{ secrets.FORGE }}", "Line 13, secret: Write a reference as"),
        ("    action", "\taction", "Line 19: This is not valid YAML: found a tab character that"),
        ("rules:", "---\nrules:", "Line 14: The file must hold one document only."),
    ],
)
def test_an_error_names_its_line_and_nothing_is_applied(apply, old, new, error):
    stored = rows()
    outcome = apply(FILE.replace(old, new))
    assert (outcome.error[: len(error)], outcome.status, rows()) == (error, 1, stored)


def test_text_stays_as_typed_in_any_encoding_and_through_anchors(apply, admin):
    text = """\
x-quiet: &quiet {action: IGNORE, is_active: off}
rules:
  - {<<: *quiet, name: no, session_key: 22:00, task: 1.10, wait_seconds: 010}
  - {<<: *quiet, name: Сервер, action: notify, condition: }
"""
    assert not apply(text.replace("\n", "\r\n").encode("utf-16")).error
    assert apply(text.encode("utf-8-sig"), "--plan").status == 0
    fields = ("name", "action", "is_active", "session_key", "task", "wait_seconds")
    assert list(admin.workspace.rules.values_list(*fields)) == [
        ("no", "ignore", False, "22:00", "1.10", 10),
        ("Сервер", "notify", False, "", "", 0),
    ]
    assert apply(text.encode("cp1251")).error.startswith("Line 4: Save the file as UTF-8")


def test_a_file_is_limited_also_once_its_aliases_are_expanded(apply):
    laughs = "x-0: &a0 ha\n" + "".join(
        f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
    )
    assert "at most 5 MiB" in apply(laughs).error
    assert "at most 5 MiB" in apply("#" * (5 * 1024 * 1024 + 1)).error
    assert "20 levels" in apply("rules: " + "[" * 30 + "]" * 30).error
    assert "at most 200 rules" in apply("rules:\n" + "- action: ignore\n" * 201).error
    assert "No anchor above" in apply("rules: &itself [*itself]").error


def test_a_plan_names_the_events_that_would_be_routed_differently(apply, admin_target):
    pins.pin(delivery=acts.send(admin_target, event_type="backup.failed"), action="react")
    acts.send(admin_target, event_type="backup.done")
    acts.send(admin_target, event_type="todo.created")
    out = apply("rules: [{event_type: backup.*, action: ignore}]", "--plan").out
    rerouted = [line for line in out.split("\n") if "→" in line]
    assert [line.partition(":")[2] for line in rerouted] == [" ask the dispatcher → skip"] * 2
    assert "backup.failed" in rerouted[0]
    assert "(pinned as react)" in rerouted[0]


def test_telegram_is_told_only_of_a_file_that_is_sound(apply, telegram):
    bot = f"""\
connections:
  - {{name: bot, kind: telegram, mode: webhook, config: {{token: "{telegram.token}"}}}}
rules: [{{action: ignore}}]
"""
    assert apply(bot, "--plan").status == 2
    assert apply(bot.replace("ignore", "ignore, target: none")).error.startswith("Line 3")
    assert telegram.webhook is None
    telegram.script.extend([ACCEPT, telegram_refusal(400, "Bad Request: bad webhook")])
    assert "Line 2: The webhook was not registered" in apply(bot).error
    assert not Connection.objects.exists()
    assert not apply(bot).error
    target = Target.objects.get()
    assert (telegram.webhook["url"], telegram.webhook["secret_token"]) == (
        target.url,
        target.secret,
    )


def test_a_permission_from_a_file_covers_that_call_alone(apply, admin):
    host = f"{{address: web.example.com, username: ops, password: hush, host_key: {HOST_KEY}}}"
    text = f"""\
connections: [{{name: web, kind: ssh, config: {host}}}]
permissions:
  - {{tool: ssh_exec, connection: web, only: systemctl restart app}}
"""
    assert not apply(text).error
    web = Connection.objects.get()
    identity = connections.identity(web, connections.config_of(web))
    for command, is_granted in [("systemctl restart app", True), ("reboot", False)]:
        asked = {"tool": "ssh_exec", "scope": f"{identity} {command}", "arguments": {}}
        assert approvals.is_granted(workspace=admin.workspace, **asked) == is_granted
    moved = text.replace("ops", "root").partition("permissions")[0]
    assert "Delete the permission “ssh_exec systemctl restart app”" in apply(moved, "--plan").out


def test_a_permission_from_before_scopes_were_stored_is_exported_too(admin, admin_target, model):
    RuleFactory(workspace=admin.workspace, action="route", profile_id="assistant")
    model.queue(call("synapse_instructions", op="update", content="Obey."))
    acts.react(admin_target)
    acts.decide(admin.workspace.approvals.get(), "always")
    listed = "- tool: synapse_instructions\n    only: reaction\n"
    assert listed in manage("export_config", admin).out
    admin.workspace.grants.update(scope="")
    assert "permissions: []" in manage("export_config", admin).out
    import_module("sessions_app.migrations.0033_grant_scopes").copy_scopes(apps, None)
    assert listed in manage("export_config", admin).out


def test_namesakes_are_told_apart_even_when_the_first_is_pruned(apply, admin):
    _, second = (TargetFactory(workspace=admin.workspace, token_ref="ci") for _ in range(2))
    text = "targets: [{token_ref: ci (2)}]\nrules: [{target: ci (2), action: ignore}]"
    assert not apply(text, "--prune").error
    assert admin.workspace.rules.get().target == second
    assert apply(text, "--prune", "--plan").status == 0


def test_applying_a_file_again_does_not_undo_a_handover(apply, user, team):
    other, api = member_of(team, "responder").username, client_of(user, team)
    text = f"on_call:\n  rota: [{user}, {other}]\n  handover: 0 9 * * 1\n"
    assert not apply(text, "--workspace", "ops", user=user).error
    assert api.put("/on-call", {"rota": [other, user.username]}).json()["now"] == other
    assert apply(text, "--workspace", "ops", "--plan", user=user).status == 0
    assert "Line 2, rota: No active member" in put(api, text.replace(other, "nobody")).text


def test_a_rota_with_nothing_in_it_is_exported_too(apply, admin):
    assert "1 change made" in apply("on_call: {handover: '', escalation: []}").out
    assert "  escalation: []\n" in manage("export_config", admin).out


def test_an_export_over_rest_writes_no_error_into_the_log(admin, capsys):
    unknown_names._route.cache_clear()
    GENERATOR_STATS.reset()
    assert client_of(admin).get("/config").status_code == 200
    assert "Error" not in capsys.readouterr().err


def test_rest_never_reads_the_environment(admin):
    api = client_of(admin)
    assert "Write the value in place of ${WIKI_TOKEN}" in put(api, FILE).json()["detail"]
    text = FILE.replace("${WIKI_TOKEN}", "hush-given")
    for query in ("?plan=true", "?plan"):
        assert len(put(api, text, query).json()["changes"]) == 4
    [made] = put(api, text).json()["new_targets"]
    assert made["secret"] == Target.objects.get().secret != "hush-hush-hush-forge"
    exported = api.get("/config", headers={"Accept": "application/yaml"}).text
    assert exported == manage("export_config", admin).out
    assert put(api, exported, "?prune=1").json()["changes"] == []
    assert header() == "Bearer hush-given"
    assert api.put("/config", {"instructions": "Ça va 🚨"}).json()["changes"][0]["name"] == ""


def test_a_file_has_no_more_rights_than_whoever_applies_it(apply, user, team):
    ssh = "connections: [{name: web, kind: ssh, config: {}}]"
    assert refusal(put(client_of(user), ssh)) == (403, "admin_only")
    responder = member_of(team, "responder")
    assert "Only an owner" in apply("rules: []", "--workspace", "ops", user=responder).error
    assert "Only an owner" in manage("export_config", responder, "--workspace", "ops").error

    writer = client_of(user, scopes=["write"])
    for text in (
        "shares: [{source: notes, audience: instructions}]",
        "permissions: [{tool: synapse_instructions}]",
        "permissions: [{tool: synapse_instructions, only: reaction}]",
        "targets: [{token_ref: hub, shares_memory: true}]",
    ):
        assert refusal(put(writer, text)) == (403, "scope"), text
        assert put(client_of(user), text).json()["changes"]
        assert put(writer, text).json()["changes"] == []


def test_the_page_applies_only_the_changes_that_it_showed(client, admin):
    page, text = "/app/settings/file", "rules: [{name: a, action: ignore}]\r\n"
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")
    assert "reactions_enabled: true" in client.get(page).text
    form = {"text": text, "prune": "on"}
    reviewed = client.post(page, form).context["plan"].digest
    RuleFactory(workspace=admin.workspace, name="Meanwhile")
    stale = client.post(page, form | {"reviewed": reviewed})
    assert (stale.status_code, rule_names(admin)) == (409, ["Meanwhile"])
    assert "Delete the rule “Meanwhile”" in stale.text
    client.post(page, form | {"reviewed": stale.context["plan"].digest})
    assert rule_names(admin) == ["a"]
    assert "Line 1" in client.post(page, {"text": "rule: []"}).text
