"""Generated patterns on generated trees give what the npm packages give that GitHub uses.

JOBEXEC_TEST_SEEDS=N tries N trees of each kind in place of one.
"""

import json
import os
import random
import re
import subprocess

import pytest
from builtin_support import use
from support import TOOLS, unavailable

pytest_plugins = ["builtin_support"]

SEEDS = range(int(os.environ.get("JOBEXEC_TEST_SEEDS", 1)))

# Reads [KIND, PATTERN, OPTION] questions, and prints the answers: false for an invalid pattern, and
# null where the package fails because a pattern takes a file for a folder.
ORACLE = """
import * as glob from '@actions/glob'
import {minimatch} from 'minimatch'
import fs from 'fs'
const [folder, questions] = JSON.parse(fs.readFileSync(0))
process.chdir(folder)
const kinds = {
  hash: (text, follow) => glob.hashFiles(text, folder, {followSymbolicLinks: follow}),
  names: async (text, names) => names.filter(name => minimatch(name, text)),
  upload: async (text, hidden) => {
    const globber = await glob.create(text, {excludeHiddenFiles: !hidden, matchDirectories: false})
    return [globber.getSearchPaths(), await globber.glob()]
  },
}
const answers = []
const failed = error => {
  if (error.code == 'ENOTDIR') return null
  if (error.message.startsWith('Invalid pattern')) return false
  throw error
}
for (const [kind, ...rest] of questions) answers.push(await kinds[kind](...rest).catch(failed))
console.log('\\n' + JSON.stringify(answers))
"""

NAMES = "a b ab ba a.c b.c .a .b.c A é éa 字 1 10 a-1 [a] a[ ]a {a,b} @(a) !a #a ~ a\\b".split()
NAMES.append("a b")
# Left out, as docs/builtin-actions.md says, is what the packages themselves misread.
PIECES = "* * * ? ? a b . c é [ab] [!a] [^.b] [a-c] [a] [[] *[]a] [à-ü] [[:digit:]] [ **".split()


@pytest.fixture
def oracle(workspace, env):
    def ask(questions):
        done = subprocess.run(
            ["node", "--input-type=module", "-e", ORACLE],
            input=json.dumps([str(workspace), questions]).encode(),
            cwd=TOOLS / "patterns",
            env=env,
            stdout=subprocess.PIPE,
            check=True,
        )
        return json.loads(done.stdout.splitlines()[-1])

    try:
        ask([])
    except (OSError, subprocess.CalledProcessError):
        unavailable("@actions/glob is not installed, or node is too old: see docker/tools.sh")
    return ask


def make_tree(chance, top):
    """Files that hold their own paths, and links to files and folders. Gives all paths."""
    folders, paths = [top], []
    for _ in range(120):
        path = chance.choice(folders) / chance.choice(NAMES)
        if path in paths:
            continue
        kind = chance.random()
        if kind < 0.2 and len(path.relative_to(top).parts) < 4:
            path.mkdir()
            folders.append(path)
        elif kind < 0.26 and paths:
            path.symlink_to(os.path.relpath(chance.choice([*paths, *folders]), path.parent))
        else:
            path.write_text(str(path))
        paths.append(path)
    return [path.relative_to(top) for path in paths]


def make_pattern(chance, paths, top):
    """One of the paths, with some of its names replaced."""
    names = []
    for name in chance.choice(paths).parts[:chance.randint(1, 4)]:
        escaped = re.sub(r"([][\\])", r"\\\1", name)
        made = "".join(chance.choices(PIECES, k=chance.randint(1, 3)))
        names.append(chance.choice([name, escaped, escaped, made, made, "*", "**"]))
    start = chance.choice([""] * 9 + ["./", "./", "**/", "**/", f"{top}/"])
    end = chance.choice([""] * 12 + ["/", "/", "/**", "/**", "/*", "/**/", "//*", " "])
    return start + "/".join(names) + (end if chance.random() < 0.99 else "/..")


def make_patterns(chance, paths, top):
    marks = ["", *chance.choices(["", "", "!", "!", "! ", "!!", "#"], k=chance.randint(0, 3))]
    return "\n".join(mark + make_pattern(chance, paths, top) for mark in marks)


@pytest.mark.parametrize("seed", SEEDS)
def test_hash_files_is_that_of_actions_glob(jobexec, oracle, workspace, seed):
    chance = random.Random(seed)
    paths = make_tree(chance, workspace)
    questions = [("hash", make_patterns(chance, paths, workspace), n % 3 == 0) for n in range(240)]
    wanted = {}
    for (_, text, follow), answer in zip(questions, oracle(questions)):
        option = "'--follow-symbolic-links', " if follow else ""
        call = f"hashFiles({option}'', '{text}')"
        if answer is False:
            assert "GitHub allows no" in jobexec("eval", call).err, call
        elif answer is not None:
            wanted[call] = answer
    calls, found = list(wanted), []
    for first in range(0, len(calls), 80):
        some = calls[first:first + 80]
        places = ",".join(f"{{{n}}}" for n in range(len(some)))
        found += jobexec.ok("eval", f"format('{places}', {', '.join(some)})").json().split(",")
    assert [call for call, digest in zip(calls, found, strict=True) if digest != wanted[call]] == []
    assert len(set(found)) > 50


@pytest.mark.parametrize("seed", SEEDS)
def test_an_artifact_has_the_files_of_actions_glob(run, oracle, workspace, tmp_path, seed):
    chance = random.Random(seed)
    paths = make_tree(chance, workspace)
    texts = [make_patterns(chance, paths, workspace) for _ in range(80)]
    questions = [("upload", text, n % 2 == 0) for n, text in enumerate(texts)]
    steps, wanted = [{"run": f"cp -a {workspace}/. ."}], {}
    for number, ((_, text, hidden), answer) in enumerate(zip(questions, oracle(questions))):
        # The job's workspace is at another distance from the home folder.
        if answer and not re.search(r"^[! ]*~", text, re.M):
            roots, files = answer
            top = os.path.dirname(files[0]) if len(files) == 1 and files == roots else None
            wanted[number] = {os.path.relpath(f, top or os.path.commonpath(roots)) for f in files}
            path = text.replace(str(workspace), "${{ github.workspace }}")
            steps += [use("upload-artifact", name=number, path=path, include_hidden_files=hidden)]
    run(steps, options=["--out", tmp_path / "out"])
    (store,) = tmp_path.glob("out/artifacts/*")
    for number, names in wanted.items():
        top = store / str(number) / "files"
        found = {str(path.relative_to(top)) for path in top.rglob("*") if path.is_file()}
        assert found == names, questions[number]
    assert sum(map(bool, wanted.values())) > 20


def make_name_pattern(chance, depth=0):
    def inner(least, levels=1):
        return [make_name_pattern(chance, depth + levels) for _ in range(chance.randint(least, 3))]

    text = ""
    for _ in range(chance.randint(1, 3 - min(depth, 1))):
        kind = chance.random()
        if kind < 0.25 and depth < 2:
            mark = chance.choice("@?*+" if depth else "@?*+!")
            text += f"{mark}({'|'.join(inner(1, 2 if mark == '!' else 1))})"
        elif kind < 0.35 and depth == 0:
            text += f"{{{','.join(inner(2))}}}"
        else:
            text += chance.choice("* * ? a a b b 1 - é [ab] [!a] {0..2} {a..b}".split())
    return text


@pytest.mark.parametrize("seed", SEEDS)
def test_artifacts_are_chosen_as_minimatch_chooses(run, oracle, seed):
    chance = random.Random(seed)
    names = "a b ab ba aa abab a-1 b-1 a-10 a-08 1 é aé a.b {a} (a)".split()
    texts = [chance.choice(["", "", "", "!"]) + make_name_pattern(chance) for _ in range(120)]
    questions = [("names", text, names) for text in texts]
    odd = r"* ?a .* *.a [.]a [!b]a {.,b}a !* !!a #a **/a a/* \a {a} a-{08..12..2} a-{12..1}"
    odd += r" {a,{1,é}} a{,b} {a a{b,\,} @(a (a) a!(b) !(a) a-!(1) @(a|.a) ${a,b}"
    questions += [("names", text, [*names, ".a"]) for text in odd.split()]

    def download(number):
        return use("download-artifact", {"name": "Get"}, pattern=questions[number][1], path=number)

    steps = [{"run": "touch f"}, *(use("upload-artifact", name=name, path="f") for name in names)]
    steps += map(download, range(len(texts)))
    steps += [use("upload-artifact", name=".a", path="f")]
    steps += map(download, range(len(texts), len(questions)))
    found = re.findall(r"'(.+)' to .*/(\d+)/\1", run(steps))
    for number, answer in enumerate(oracle(questions)):
        assert {name for name, n in found if int(n) == number} == set(answer), questions[number][1]
    assert len(found) > 200
