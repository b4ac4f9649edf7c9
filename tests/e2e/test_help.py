"""The program's front door: help, usage errors, the manual page and completions."""

import re
import shutil

import pytest
from support import unavailable

COMMANDS = """run lease batch workflow submit jobs wait cancel prune proxy check devices doctor pull
exec logs ps rm eval""".split()


def test_each_command_has_help_that_fits_and_an_example(jobexec):
    overview = jobexec.ok("--help").out
    assert re.findall(r"(?m)^  (\w+)  +\w", overview) == COMMANDS
    for command in COMMANDS:
        text = jobexec.ok(command, "--help").out
        assert text.startswith(f"Usage: jobexec {command}")
        assert f"jobexec {command}" in text.split("Examples:")[1]
        assert max(map(len, text.splitlines())) <= 100, command
    assert jobexec.ok("help", "eval").out == text
    assert re.fullmatch(r"jobexec \d+\.\d+\.\d+\n", jobexec.ok("--version").out)


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "Usage: jobexec COMMAND"),
        (["rnu"], "jobexec: unknown command 'rnu'; did you mean 'run'?"),
        (["devices", "--jsno"], "jobexec: unknown option '--jsno'; did you mean '--json'?"),
        (["run", "--image"], "jobexec: --image needs a value"),
        (["run", "-a", "stdout", "x"], "jobexec: Docker's option '-a' is not supported"),
    ],
)
def test_bad_usage(jobexec, words, message):
    result = jobexec(*words)
    assert (result.returncode, result.out) == (125, "")
    assert result.err.startswith(message)


def test_closed_and_full_streams(shell):
    assert shell("jobexec --help <&- >&- 2>&-").returncode == 0
    result = shell("jobexec --help >/dev/full")
    assert result.returncode == 125
    assert "No space left" in result.err


def test_manual_page_has_every_option(jobexec, program):
    if not shutil.which("groff"):
        unavailable("groff is not installed")
    source = jobexec.ok("help", "man").out
    page = program("groff").ok("-man", "-ww", "-Tutf8", "-P-cbou", input=source)
    assert page.err == ""
    for command in COMMANDS:
        for option in re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", jobexec.ok(command, "--help").out):
            assert option in page.out


@pytest.mark.parametrize(
    "line, completions",
    [
        ("do", "doctor"),
        ("run --sec", "--secret --secret-file --seccomp-allow --seccomp-deny --security-opt"),
        ("run --accel n", "nvidia neuron none"),
        ("run --pull = a", "always"),
        ("batch --res", "--resume --restart"),
        ("check fi", ""),
    ],
)
def test_bash_completion(shell, line, completions):
    result = shell.ok(
        f"""source <(jobexec help bash-completion)
        COMP_WORDS=(jobexec {line}) COMP_CWORD={len(line.split())}
        _jobexec jobexec "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    )
    assert sorted(result.out.split()) == sorted(completions.split())


def test_zsh_completion(jobexec, program, workspace):
    if not shutil.which("zsh"):
        unavailable("zsh is not installed")
    (workspace / "_jobexec").write_text(jobexec.ok("help", "zsh-completion").out)
    zsh = program("zsh").on_terminal("-f")
    zsh.send("fpath+=($PWD); autoload compinit; compinit -uD; jobexec() { echo \"<$*>\" }\n")
    zsh.send("jobexec ru\t-it --idle-\t1m --accel hab\t\n")
    zsh.expect("<run -it --idle-timeout=1m --accel habana>")
