"""What a `!` command ran, and where. It only reads: running the user's program again could submit a second job."""

from __future__ import annotations

import glob
import os
import re
import shlex
import shutil
import sys
from typing import Iterator, Mapping, NamedTuple

# These run no TensorFlow. If they print its messages, they are quoting.
_PASSIVE = re.compile(
    r"z?(?:cat|[ef]?grep|diff|cmp|less|more)|head|tail|tac|rg|ag|sed|g?awk|cut|sort|uniq|wc|tr|comm|strings|jq|tee"
    r"|echo|printf|true|false|exit|test|\[|sleep|ls|find|mkdir|rm|cp|mv|touch|chmod|tar|unzip|wget|curl|git|pip[\d.]*"
    r"|journalctl|dmesg|nvidia-smi|set|type|findstr|fc"
)
_WRAPPERS = ("env", "export", "time", "timeout", "nohup", "nice", "stdbuf", "exec", "command")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
# In a shell script, these mean another machine or another environment.
_LEADS_AWAY = re.compile(
    r"\b(?:srun|sbatch|salloc|qsub|bsub|ssh|mpirun|mpiexec|docker|podman|singularity|apptainer|enroot|kubectl|gcloud"
    r"|wsl|conda|mamba|micromamba|activate|module|uv|poetry|pixi)\b"
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PYTHON = re.compile(r"python[\d.]*t?(?:\.exe)?", re.IGNORECASE)
_EXECUTABLE_FORMATS = (b"\x7fELF", b"MZ")
_LONGEST_SCRIPT = 1 << 16


class Interpreter(NamedTuple):
    python: str  # empty if it is not known, and this kernel's has to stand in
    variables: Mapping[str, str]  # those that the command sets


class Launch(NamedTuple):
    program: str = ""  # the name of what may have run TensorFlow; empty if nothing did
    interpreter: Interpreter | None = None  # None if it may have run anywhere
    quoted_files: tuple[str, ...] = ()  # those that passive programs were given


class _Step(NamedTuple):
    words: list[str]
    folder: str
    variables: dict[str, str]

    @property
    def name(self) -> str:
        return re.sub(r"(?i)\.exe$", "", os.path.basename(self.words[0]))

    def path(self, word: str) -> str:
        return os.path.join(self.folder, os.path.expanduser(word))


def read(line: str, folder: str) -> Launch:
    try:
        steps = list(_steps(line, folder, {}))
    except ValueError:  # a quote that is never closed
        return Launch(program="The shell")
    passive = [step for step in steps if _PASSIVE.fullmatch(step.name)]
    quoted = tuple(path for step in passive for word in step.words[1:] for path in glob.glob(step.path(word)))
    launches = [Launch(step.name, _interpreter(step), quoted) for step in steps if step not in passive]
    # One step that is not understood can change what all the others mean, as `source activate` does.
    return next((each for each in launches if each.interpreter is None), launches[-1] if launches else Launch())


def _steps(line: str, folder: str, exported: dict[str, str]) -> Iterator[_Step]:
    for words in _simple_commands(line):
        variables = dict(exported)
        is_export = words[0] == "export"
        words = _without_prefixes(words, variables)
        if is_export or not words:
            exported = variables
        elif words[0] == "cd":
            folder = os.path.join(folder, os.path.expanduser(words[-1] if words[1:] else "~"))
        elif os.path.basename(words[0]) in _SHELLS and words[1:2] == ["-c"] and words[2:]:
            yield from _steps(words[2], folder, variables)
        else:
            yield _Step(words=words, folder=folder, variables=variables)


def _simple_commands(line: str) -> Iterator[list[str]]:
    """Without their redirections."""
    lexer = shlex.shlex(line.replace("\n", ";"), posix=sys.platform != "win32", punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    tokens = iter([*lexer, ";"])
    for token in tokens:
        if not token or token.strip(lexer.punctuation_chars):
            words.append(os.path.expandvars(token.strip('"')))
        elif "<" in token or ">" in token:
            next(tokens, "")
        elif words:
            yield words
            words = []


def _without_prefixes(words: list[str], variables: dict[str, str]) -> list[str]:
    """Drops wrappers with their options, and moves assignments into `variables`."""
    for position, word in enumerate(words):
        assignment = _ASSIGNMENT.fullmatch(word)
        if assignment:
            variables[assignment[1]] = assignment[2]
        elif word not in _WRAPPERS and not (position and re.match(r"-|\d", word)):
            return words[position:]
    return []


def _interpreter(step: _Step) -> Interpreter | None:
    program = _find(step.words[0], step)
    if _is_python(program):
        return Interpreter(program, step.variables)
    if step.name in _SHELLS:
        script = next((word for word in step.words[1:] if not word.startswith("-")), "")
        return _behind_shell_script(_start_of(step.path(script)), step)
    text = _start_of(program)
    runner = _without_prefixes(text[2:].partition("\n")[0].replace("/usr/bin/env", "env").split(), {})
    if not text.startswith("#!") or not runner or _LEADS_AWAY.fullmatch(step.name):
        return None
    if os.path.basename(runner[0]) in _SHELLS:
        return _behind_shell_script(text, step)
    python = _find(runner[0], step)
    return Interpreter(python, step.variables) if _is_python(python) else None


def _behind_shell_script(text: str, step: _Step) -> Interpreter | None:
    return Interpreter("", step.variables) if text and not _LEADS_AWAY.search(text) else None


def _find(word: str, step: _Step) -> str:
    if os.path.dirname(word):
        return shutil.which(step.path(word)) or ""
    return shutil.which(word, path=step.variables.get("PATH")) or ""


def _is_python(program: str) -> bool:
    """This kernel's own, or a compiled program of that name that has a standard library or a virtual environment."""
    real = os.path.realpath(program) if program else ""
    if real == os.path.realpath(sys.executable):
        return True
    if not _PYTHON.fullmatch(os.path.basename(real)) or not _read(real, 4).startswith(_EXECUTABLE_FORMATS):
        return False
    landmarks = ("../lib*/python3*/os.py", "Lib/os.py", "../pyvenv.cfg")
    return any(glob.glob(os.path.join(glob.escape(os.path.dirname(real)), each)) for each in landmarks)


def _start_of(path: str) -> str:
    return _read(path, _LONGEST_SCRIPT).decode(errors="replace")


def _read(path: str, size: int) -> bytes:
    try:
        if not os.path.isfile(path):  # opening a pipe would hang
            return b""
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""
