import pytest

from agents.profiles import load_profiles, policy

EVERYONES = {
    "follow_up",
    "search_history",
    "notes",
    "http",
    "notify",
    "synapse_instructions",
    "list_profiles",
    "switch_profile",
    "reply",
    "mcp",
}
TOOLS = EVERYONES | {"tgclient", "ssh_exec"}
VALID = 'name = "Дежурный"\ndescription = "On call."\nprompt = """\nOne.\nTwo."""\n'
SHIPPED = load_profiles(None, TOOLS).profiles


def test_only_admin_profiles_ship_with_the_risky_tools():
    assert {p.id: (set(p.tools), p.admin_only, p.hidden) for p in SHIPPED.values()} == {
        "assistant": (EVERYONES, False, False),
        "secretary": (EVERYONES | {"tgclient"}, True, False),
        "sysadmin": (TOOLS, True, False),
        "dispatcher": (set(), False, True),
    }
    assert SHIPPED["dispatcher"].temperature == 0.2


def test_a_file_from_a_windows_editor_adds_a_profile(tmp_path):
    text = (VALID + 'tools = [" Notify", "notify"]').replace("\n", "\r\n")
    (tmp_path / "OnCall.TOML").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "._OnCall.toml").write_bytes(b"\xff")
    catalogue = load_profiles(tmp_path, TOOLS)
    profile = catalogue.profiles["oncall"]
    assert (profile.prompt, profile.tools, catalogue.problems) == ("One.\nTwo.", ("notify",), [])
    assert profile.line == "oncall (Дежурный) — On call."


def test_an_operator_may_replace_a_shipped_profile(tmp_path):
    (tmp_path / "assistant.toml").write_text(VALID, encoding="utf-8")
    assert load_profiles(tmp_path, TOOLS).profiles["assistant"].name == "Дежурный"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a", "name = ", "Invalid value"),
        ("a", 'name = "A"', "prompt: Field required"),
        ("a", VALID + "adminonly = true", "adminonly: Extra inputs"),
        ("a", VALID + "self = 1", "self: Extra inputs"),
        ("a", VALID + "temperature = 9", "temperature"),
        ("a", VALID + 'tools = ["shell"]', "no such tool: shell"),
        ("a", VALID + 'id = "b"', "file's name"),
        ("a", "\udcff", "not UTF-8"),
        ("on call", VALID, "id: "),
        ("assistant", VALID + "admin_only = true", "open to everyone"),
        ("assistant", VALID + "hidden = true", "open to everyone"),
        ("secretary", VALID + "hidden = true", "stay visible"),
        ("dispatcher", VALID, "stay hidden"),
    ],
)
def test_a_bad_file_is_named_and_left_out(tmp_path, name, text, cause):
    (tmp_path / f"{name}.toml").write_bytes(text.encode(errors="surrogateescape"))
    catalogue = load_profiles(tmp_path, TOOLS)
    (problem,) = catalogue.problems
    assert f"{name}.toml" in problem
    assert cause in problem
    assert catalogue.profiles == SHIPPED


def test_a_missing_folder_is_no_problem(tmp_path):
    assert load_profiles(tmp_path / "none", TOOLS).problems == []


@pytest.mark.parametrize(
    ("role", "ids", "fallback"),
    [
        ("admin", ["assistant", "secretary", "sysadmin"], "secretary"),
        ("user", ["assistant"], "assistant"),
        ("", ["assistant"], "assistant"),
    ],
)
def test_a_role_reaches_only_its_profiles(role, ids, fallback):
    assert [profile.id for profile in policy.reachable(SHIPPED, role)] == ids
    assert [each for each in SHIPPED if policy.find(SHIPPED, f" {each.upper()}\n", role)] == ids
    assert policy.fallback(SHIPPED, role).id == fallback
