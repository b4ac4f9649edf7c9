"""jobexec eval, with the cases of GitHub's own expression tests."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

from support import write_files


def test_prints_json_and_places_errors(jobexec, workspace):
    write_files(workspace, {"c.json": '\ufeff{"Matrix": {"lr": 0.1}}', "list.json": "[]"})
    assert jobexec.ok("eval", "--context", "c.json", "${{ matrix.LR }}").out == "0.1\n"
    assert jobexec.ok("eval", "--", "-1").out == "-1\n"
    for words, cause in [
        (["'é' == matrix.x"], "at character 8: the context 'matrix'"),
        (["--context", "list.json", "1"], "list.json:1:1"),
        (["--context", "none.json", "1"], "none.json"),
        (["1", "==", "1"], "one expression"),
    ]:
        result = jobexec("eval", *words)
        assert (result.returncode, result.out) == (1, "") and cause in result.err


def test_hash_files_follows_the_glob_rules(jobexec, workspace):
    names = ["a.lock", "b/.h.lock", "b/c/d.lock", "b/e.txt", "z[1].txt"]
    write_files(workspace, {name: name for name in names})
    write_files(workspace.parent, {"outside.lock": "outside"})
    (workspace / "link").symlink_to("b")
    (workspace / "b/circle").symlink_to("..")
    for patterns, matched in [
        (["**/*.lock"], names[:3]),
        (["b/e.txt", "./a.lock"], ["b/e.txt", "a.lock"]),
        (["b", "!**/c", "b/*/d.lock", "!b/.*"], names[2:4]),
        (["*/"], names[1:4]),
        (["?.lock\n# a comment\nz\\[1\\].txt"], ["a.lock", "z[1].txt"]),
        (["--follow-symbolic-links", "l*/c/*"], ["b/c/d.lock"]),
        ([f"{workspace.parent}/**/[ao]*.lock"], ["a.lock"]),
        (["l*/c/*", "link/*", f"{workspace.parent}/outside.lock", "a.lock/"], []),
    ]:
        digests = b"".join(hashlib.sha256(name.encode()).digest() for name in matched)
        arguments = ", ".join(f"'{pattern}'" for pattern in patterns)
        wanted = hashlib.sha256(digests).hexdigest() if matched else ""
        assert jobexec.ok("eval", f"hashFiles({arguments})").json() == wanted, patterns
    for pattern, cause in [("../outside.lock", "no '..'"), ("--follow", "no option '--follow'")]:
        assert cause in jobexec("eval", f"hashFiles('{pattern}')").err


def same(value, wanted):
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


def test_githubs_cases(jobexec, workspace, data):
    cases = [
        case
        for path in sorted((data / "expressions").glob("*.json"))
        for group in json.loads(path.read_text()).values()
        for case in group
    ]

    def passes(numbered):
        number, case = numbered
        (workspace / f"{number}.json").write_text(json.dumps(case.get("contexts", {})))
        result = jobexec("eval", "--context", f"{number}.json", "--", case["expr"])
        if "err" in case:
            return result.returncode == 1 and not result.out
        return result.returncode == 0 and same(result.json(), case["result"]["value"])

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(passes, enumerate(cases)))
    assert len(results) >= 777
    assert [case["expr"] for case, passed in zip(cases, results) if not passed] == []
