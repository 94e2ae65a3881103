import pytest

from sidlab._runtime import kernel_cache


@pytest.mark.parametrize("keyword", ["from", "lazy from"])
@pytest.mark.parametrize(
    "import_clause",
    ["sidlab.{} import VALUE", "sidlab import {}", "sidlab import (\n    audio,\n    {},\n)"],
    ids=["attribute", "module", "parenthesised"],
)
def test_revision_tracks_transitive_imports_only(tmp_path, monkeypatch, keyword, import_clause):
    monkeypatch.setattr(kernel_cache, "_IMPORT_ROOT", tmp_path)
    package = tmp_path / "sidlab"
    package.mkdir()
    # The last import closes a cycle, which lazy imports permit.
    for name, dependency in [("kernels", "helpers"), ("helpers", "constants"), ("constants", "kernels")]:
        (package / f"{name}.py").write_text(f"{keyword} {import_clause.format(dependency)}\n")

    def compute_revision_after_edit(name):
        with (package / f"{name}.py").open("a") as file:
            file.write("VALUE = 1\n")
        kernel_cache._scan_module.cache_clear()
        return kernel_cache._compute_revision(package / "kernels.py")

    revisions = [compute_revision_after_edit(name) for name in ("kernels", "helpers", "constants")]
    assert len(set(revisions)) == 3
    assert compute_revision_after_edit("unrelated") == revisions[-1]
