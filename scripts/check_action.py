#!/usr/bin/env python3
"""Runs the shell steps of action.yml as GitHub would, on pull requests of a local repository.

Its `uses` steps, which only cache, are left out. A script stands in for `gh`, and logs what it is asked to post.
It needs PyYAML.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

ACTION_FOLDER = Path(__file__).resolve().parent.parent
GH = """#!/bin/sh
case "$*" in
*--method*) [ -z "$IS_FORK" ] && { echo "$4"; cat "${7#body=@}"; } >>"$RUNNER_TEMP/posted" ;;
*) echo "$EARLIER_COMMENT" ;;
esac
"""
SCRIPT = "import torch\n\nx = torch.ones(1 << 20, device='cuda')\n"
PYTORCH_SPEC = "[[model]]\nkind = 'pytorch'\nparams = { script = 'train.py', env.PYTHONPATH = 'src' }\n"


@dataclass
class Job:
    last_step: str
    status: int
    # The HTTP method and the body of a comment, if one was posted.
    posted: str
    summary: str


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"]
    return subprocess.check_output(["git", *identity, "-C", folder, *arguments], text=True).strip()


def commit(repository: Path, files: dict[str, str]) -> str:
    for name, text in files.items():
        (repository / name).parent.mkdir(exist_ok=True)
        (repository / name).write_text(text)
    git(repository, "add", ".")
    git(repository, "commit", "--quiet", "--message", "Change")
    return git(repository, "rev-parse", "HEAD")


def check_out_pull_request(work: Path, base: dict[str, str], change: dict[str, str]) -> dict[str, str]:
    """Leaves a shallow clone of the merge in `work/clone`, as actions/checkout does. Gives the event's values."""
    origin = work / "origin"
    git(work, "init", "--quiet", "--initial-branch", "main", "origin")
    base_commit = commit(origin, {"README": "", **base})
    git(origin, "switch", "--quiet", "--create", "change")
    head_commit = commit(origin, change)
    git(origin, "switch", "--quiet", "--create", "merge", "main")
    git(origin, "merge", "--quiet", "--no-ff", "--no-edit", "change")
    git(work, "clone", "--quiet", "--depth", "1", origin.as_uri(), "clone")
    values = {"number": "7", "base.sha": base_commit, "head.sha": head_commit}
    return {f"github.event.pull_request.{name}": value for name, value in values.items()}


def check_out_base(work: Path, base: dict[str, str], change: dict[str, str]) -> dict[str, str]:
    """As for the event `pull_request_target`."""
    event = check_out_pull_request(work, base, change)
    git(work / "clone", "fetch", "--quiet", "origin", "main")
    git(work / "clone", "checkout", "--quiet", "FETCH_HEAD")
    return event


def check_out_push(work: Path, base: dict[str, str], change: dict[str, str]) -> dict[str, str]:
    """The change is the first of two commits that are pushed together."""
    origin = work / "origin"
    git(work, "init", "--quiet", "--initial-branch", "main", "origin")
    before = commit(origin, base)
    commit(origin, change)
    commit(origin, {"README": "more"})
    git(work, "clone", "--quiet", "--depth", "1", origin.as_uri(), "clone")
    return {"github.event.before": before}


def run_action(
    inputs: dict[str, str],
    base: dict[str, str],
    change: dict[str, str],
    variables: dict[str, str] | None = None,
    check_out: Callable[[Path, dict[str, str], dict[str, str]], dict[str, str]] = check_out_pull_request,
) -> Job:
    action = yaml.safe_load((ACTION_FOLDER / "action.yml").read_text())
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        context = {"github.token": "token", **check_out(work, base, change)}

        def expand(text: str) -> str:
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context.get(match[1], ""), text)

        for name, declared in action["inputs"].items():
            context[f"inputs.{name}"] = inputs[name] if name in inputs else expand(declared["default"])
        (work / "gh").write_text(GH)
        (work / "gh").chmod(0o755)
        files = {name: work / name for name in ["GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY", "posted"]}
        for file in files.values():
            file.touch()
        environment = {**os.environ, **(variables or {}), **{name: str(file) for name, file in files.items()}}
        environment.update(RUNNER_TEMP=folder, RUNNER_OS="Linux", RUNNER_ARCH="X64")
        environment.update(GITHUB_ACTION_PATH=str(ACTION_FOLDER), GITHUB_REPOSITORY="owner/project")

        for step in (step for step in action["runs"]["steps"] if "run" in step):
            added_paths = reversed(files["GITHUB_PATH"].read_text().splitlines())
            environment["PATH"] = ":".join([*added_paths, folder, os.environ["PATH"]])
            files["GITHUB_OUTPUT"].write_text("")
            own = {name: expand(value) for name, value in step.get("env", {}).items()}
            shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            status = subprocess.run(shell, cwd=work / "clone", env=environment | own, check=False).returncode
            if status != 0:
                break
            for line in files["GITHUB_OUTPUT"].read_text().splitlines():
                name, value = line.split("=", 1)
                context[f"steps.{step['id']}.outputs.{name}"] = value
        return Job(step["name"], status, files["posted"].read_text(), files["GITHUB_STEP_SUMMARY"].read_text())


def spec(width: int) -> dict[str, str]:
    return {"spec.toml": f"[[model]]\nkind = 'dqn'\nparams.hidden = [{width}]\n"}


def check_candle(inputs: dict[str, str]) -> None:
    grown = run_action(inputs, spec(64), spec(128))
    assert grown.status == 1 and grown.posted.startswith("POST") and "Where it grew" in grown.posted, grown
    unchanged = run_action(inputs, spec(64), {"README": "more"})
    assert unchanged.status == 0 and not unchanged.posted and "no regression" in unchanged.summary, unchanged
    fixed = run_action(inputs, spec(64), {"README": "more"}, {"EARLIER_COMMENT": "12"})
    assert fixed.status == 0 and fixed.posted.startswith("PATCH"), fixed
    fork = run_action(inputs, spec(64), spec(128), {"IS_FORK": "1"})
    assert fork.status == 1 and not fork.posted and "Where it grew" in fork.summary, fork
    allowed = run_action({**inputs, "args": "--allow model=dqn"}, spec(64), spec(128))
    assert allowed.status == 0 and "allowed" in allowed.posted, allowed
    invalid = run_action(inputs, spec(64), {"spec.toml": "["})
    assert invalid.status == 2 and not invalid.posted, invalid


def check_bases(inputs: dict[str, str]) -> None:
    first = run_action(inputs, {}, spec(64))
    assert first.status == 0 and "Not compared" in first.posted and "no regression" not in first.summary, first
    strict = run_action({**inputs, "args": "--strict-diff"}, {}, spec(64))
    assert strict.status == 3, strict
    push = run_action(inputs, spec(64), spec(128), check_out=check_out_push)
    assert push.status == 1 and "Where it grew" in push.summary, push
    for against in ["main", "origin/main", "HEAD~1"]:
        named = run_action({**inputs, "against": against}, spec(64), spec(128))
        assert named.status == 1 and "Where it grew" in named.summary, named
    target = run_action(inputs, spec(64), spec(128), check_out=check_out_base)
    assert target.status == 2 and target.last_step == "Find the base", target


def check_pytorch(inputs: dict[str, str]) -> None:
    """The project is installed too, which must not make both sides run its new code."""
    base = {
        "spec.toml": PYTORCH_SPEC,
        "pyproject.toml": "[project]\nname = 'network'\nversion = '1'\n",
        "src/network.py": SCRIPT,
        "train.py": "import network\n",
    }
    job = run_action({**inputs, "pip": inputs["pip"] + " ."}, base, {"src/network.py": SCRIPT + "y = x + 1\n"})
    assert job.status == 1 and "network.py:4" in job.posted, job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", nargs="?", help="a release archive; without one, the action builds runner")
    arguments = parser.parse_args()
    inputs = {"spec": "spec.toml", "archive": os.path.abspath(arguments.archive) if arguments.archive else ""}
    if arguments.archive:
        check_candle(inputs)
        check_bases(inputs)
    check_pytorch({**inputs, "pip": f"--no-deps -r {ACTION_FOLDER}/.ci/pytorch/cuda13.txt"})


if __name__ == "__main__":
    main()
