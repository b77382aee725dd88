import pytest

from autodetach.source.settings import Overrides, Settings, SettingsError, SettingsFinder

RULES = ("clip-order", "detach-state", "retain-graph")


def test_the_nearest_file_that_has_the_table_decides(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "pyproject.toml").write_text('[tool.autodetach]\nignore = ["clip-order"]\n')
    (tmp_path / "a/pyproject.toml").write_text('[project]\ndependencies = ["autodetach"]\n')
    (tmp_path / "a/b/pyproject.toml").write_bytes(
        b'\xef\xbb\xbf[tool.autodetach]\r\naccumulate = "detach"\r\nsafe-only = true\r\n'
    )
    finder = SettingsFinder(RULES)
    assert finder.settings(tmp_path / "a/x.py") == Settings(ignore=frozenset({"clip-order"}))
    assert finder.settings(tmp_path / "a/b/x.py") == Settings(accumulate="detach", fixes="safe")


def test_another_tools_broken_file_is_no_error(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[project\n")
    assert SettingsFinder(RULES).settings(tmp_path / "x.py") == Settings()


def test_select_replaces_the_files_choice_and_ignore_adds_to_it():
    settings = Settings(ignore=frozenset({"clip-order"}))
    selected = Overrides(select=frozenset({"clip-order"})).over(settings)
    ignored = Overrides(ignore=frozenset({"retain-graph"})).over(settings)
    assert list(filter(selected.enables, RULES)) == ["clip-order"]
    assert list(filter(ignored.enables, RULES)) == ["detach-state"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("unsafe_fixes = true", "unknown key `unsafe_fixes`; did you mean `unsafe-fixes`?"),
        ("colour = 1", "choose from select, ignore"),
        ('select = ["clip_order"]', "did you mean `clip-order`?"),
        ('ignore = "clip-order"', "must be a list of strings"),
        ('accumulate = "detatch"', "did you mean `detach`?"),
        ("safe-only = 1", "must be true or false"),
        ("safe-only = true\nunsafe-fixes = true", "cannot both be true"),
        ("select = [", "not valid TOML"),
    ],
)
def test_bad_settings_name_the_file_and_the_mistake(tmp_path, line, cause):
    (tmp_path / "pyproject.toml").write_text(f"[tool.autodetach]\n{line}\n")
    with pytest.raises(SettingsError) as caught:
        SettingsFinder(RULES).settings(tmp_path / "x.py")
    assert cause in caught.value.cause
    assert caught.value.path == tmp_path / "pyproject.toml"
