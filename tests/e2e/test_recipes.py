"""Runs each recipe of docs/recipes.md as it is printed. A test's name is its heading."""

import gzip
import hashlib
import re
import subprocess

import pytest

from harness import DEADLINE, ROOT
from harness.manual import block, write_script
from harness.notices import Inbox, wait_told

SECTIONS = {
    "test_" + re.sub(r"\W+", "_", section.splitlines()[0].lower()): section
    for section in (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
}


@pytest.fixture
def section(request):
    return SECTIONS[request.node.name]


@pytest.fixture
def work(folder):
    """Where a recipe runs. Of the steps, `test` fails."""
    path = folder / "work"
    (path / "data").mkdir(parents=True)
    write_script(path / "step.sh", 'echo "$1" >>steps; [ "$1" != test ]')
    return path


@pytest.fixture
def recipe(daemon, section, work):
    """Runs the script, and then waits for all jobs."""
    daemon.start()

    def run(code=0, stdin=""):
        env = {**daemon.env, "PATH": f"{work}:{daemon.build}:{daemon.env['PATH']}"}
        done = subprocess.run(["sh", "-c", block(section, "sh")], cwd=work, env=env, input=stdin,
                              text=True, capture_output=True, timeout=DEADLINE)
        assert done.returncode == code, done
        daemon.ctl("wait", code=None)
        return done

    return run


def steps(work):
    return (work / "steps").read_text().split()


def test_every_section_has_its_test():
    assert set(SECTIONS) <= set(globals())


def test_a_nightly_batch(daemon, recipe, work):
    write_script(work / "report.sh", "ls *.gz | wc -l >>steps")
    (work / "a b.log").write_text("first")
    (work / "$(c).log").write_text("second")
    recipe()
    assert gzip.decompress((work / "$(c).log.gz").read_bytes()) == b"second"
    recipe()  # a night with no logs
    (work / "d.log").write_text("third")
    write_script(work / "gzip", '[ "$POOLD_ATTEMPT" = 4 ] && exec /bin/gzip "$@"')
    daemon.call("pool.update", pool="default", defaults={"retry_delay": "1ms"})
    recipe()
    assert steps(work) == ["2", "2", "3"]
    assert [(batch["name"], batch["succeeded"]) for batch in daemon.ctl.json("batches")] == [
        ("zip:1", 2), ("zip:2", 0), ("zip:3", 1)]


def test_output_in_input_order(recipe, work):
    names = [f"data/{number} x" for number in range(10)]
    for name in names:
        (work / name).write_text(name)
    recipe()
    assert (work / "SHA256SUMS").read_text().splitlines() == [
        f"{hashlib.sha256(name.encode()).hexdigest()}  {name}" for name in names]


def test_a_pipeline_for_each_file(recipe, work):
    (work / "data/it's.txt").write_text("b\na\nb\n")
    recipe()
    assert (work / "data/it's.sorted").read_text() == "a\nb\n"


def test_stop_at_the_first_failure(daemon, recipe, work):
    write_script(work / "migrate.sh",
                 'echo "$1" >>steps; [ "$1" != 2 ] || [ -e repaired ] || { echo stuck; exit 1; }')
    write_script(work / "repair.sh", "touch repaired")
    assert "stuck" in recipe().stdout
    assert steps(work) == ["1", "2", "2", "3", "4"]


def test_a_job_file_with_dependencies(recipe, work):
    recipe(code=1)
    assert steps(work) == ["build", "test", "clean"]


def test_a_step_that_waits_for_approval(recipe, work):
    recipe(stdin="yes\n")
    assert steps(work) == ["build", "publish"]


def test_a_notification_on_failure(daemon, recipe, section, work):
    inbox = Inbox(work)
    daemon.configure(block(section, "yaml"))
    recipe()
    wait_told(daemon)
    [mail] = inbox.mails()
    assert (mail["To"], "job 2 (./step.sh test) failed" in mail["Subject"]) == ("root", True)


def test_a_script_that_is_safe_to_run_twice(recipe, work):
    for version in ("1", "1", "2"):
        (work / "version").write_text(version)
        recipe()
    assert steps(work) == ["backup", "backup"]


TASK_SPOOLER = "-K -C -l -S -t -c -p -o -i -s -r -w -k -u -U -B -h -V -n -E -g -f -m -d -D -L -N"
PUEUE = ("add remove switch stash enqueue start restart pause kill send edit env group status log "
         "follow wait clean reset shutdown parallel completions help")
# The exit codes that a command may also give, since its job has ended.
OF_AN_ENDED_JOB = {
    **dict.fromkeys("hold release set edit start pause resume wait".split(), [1]),
    "send": [75], "attach": [1, 125],
}


def test_coming_from_another_tool(daemon, section):
    """Each command of the last column is good usage."""
    daemon.start({"resources": {"cpus": 4}})
    cells = [row.split("|")[-2] for row in section.splitlines() if row.startswith("| ")][1:]
    lines = [line for cell in cells for line in re.findall("`(.*?)`", cell)]
    assert len(lines) >= len(cells) > 10
    for line in lines[:-1]:
        job = daemon.run("true", tty=True)["id"] if "ID" in line else 0
        names = {"CMD": "true", "ID": job, "NAME": "name", "POOL": "added", "LINE": "true"}
        words = [names.get(word, word) for word in line.split()]
        words[1:1] = ["--notify-on", "missed"] if "--mail" in words else []
        done = daemon.ctl(*words, input="item\n", env={"EDITOR": "true"}, code=None)
        assert done.returncode in (0, *OF_AN_ENDED_JOB.get(words[0], ())), done
        daemon.call("pool.reset", pool="default")
        daemon.call("job.cancel", all=True)
    daemon.ctl(*lines[-1].split())


def test_the_table_has_all_of_task_spooler_and_pueue():
    rows = [row.split("|") for row in SECTIONS["test_coming_from_another_tool"].splitlines()
            if row.startswith("| ")]
    for column, words in (2, TASK_SPOOLER), (3, PUEUE):
        named = {word for row in rows for word in re.findall(r"`([\w-]+)", row[column])}
        assert set(words.split()) <= named


# What each command prints, and then each file that it leaves in out/ or as *.gz.
EXAMPLES = {
    "Add each line to a command": "2 a.txt\n1 b.txt\n",
    "Take any file name": "1\n31\n",
    "Take the items from the command line": "a.txt.gz b.txt.gz ",
    "Give up on slow jobs": "0\n",
    "Pass as many items as fit": "a.txt=1\n2\nb.txt=31\n",
    "Repeat a word for each item": "pic1.jpg=pic2.jpg=pic3.jpg=",
    "Search many files, a few at a time": "a.txt:1\nb.txt:31\n",
    "Name a result after its input": "a.bak=1\n2\nb.bak=31\n",
    "Number the results": "1.txt=1\n2\n2.txt=31\n",
    "Strip any start or end": "one\ntwo\n",
    "Redirect each job": "a.txt=2\n1\nb.txt=31\n",
    "Join several commands": "A.TXT 2\nB.TXT 1\n",
    "Call a bash function": "<a>\n<b>\n",
    "Pass on a variable": "it's $5 !\n",
    "Replace nested loops": "red-S\nblue-S\nred-M\nblue-M\n",
    "Take the loops from files": "1 31\n2 31\n",
    "Use several sources in a shell line": "no c.txt\n",
    "Name the loops": "S red\nS blue\n",
    "Take each pair only once": "AB\nAC\nBC\n",
    "Pair two lists": "1 31\n",
    "Take items two by two": "b a\nd c\n",
    "Read columns": "Oslo x\n",
    "Read columns by name": "Oslo\n",
    "Run one command several times": "again\n" * 3,
    "Run a file of commands": "a\nc\n",
    "Run very many tiny commands": "1\n2\n3\n",
    "Work on items as they appear": "got a\ngot b\n",
    "Keep the input's order": "0.5\n0\n",
    "Print each job whole, as it ends": "1\n2\n1\n2\n",
    "Tag each line with its item": "1 5\t6\n2 5\t7\n",
    "Keep each job's output in a file": "a-a=1\n2\n1\n2\na-b=1\n2\n31\n",
    "Search a large file in blocks": "2\n",
    "Compress a stream in blocks": "1\n2\n3\n",
    "Sort blocks into files": "part1=3\n4\npart2=1\n2\n",
    "Cut between records of four lines": "8\n4\n",
    "Cut before a marked line": "3\n2\n",
    "Run hundreds at once": "1\n2\n3\n",
    "Run on Slurm, at a steady rate": "1\n2\n",
    "Queue from a loop, a few at a time": "a.txt=1\n2\nb.txt=31\n",
    "Let one copy of a script run at a time": "alone\n",
}
PARALLEL_SECTION = SECTIONS["test_the_examples_of_gnu_parallel"]
KINDS = dict(re.findall(r"^\| (.+?) \| (.+) \|$", PARALLEL_SECTION, re.M)[1:])


def test_the_examples_of_gnu_parallel():
    assert [kind for kind, cell in KINDS.items() if cell.startswith("`")] == list(EXAMPLES)
    assert f"{len(EXAMPLES)} of these {len(KINDS)} kinds" in PARALLEL_SECTION
    assert len(EXAMPLES) >= 0.9 * len(KINDS)


@pytest.mark.parametrize("kind", EXAMPLES)
def test_an_example_of_gnu_parallel(daemon, work, kind):
    daemon.start({"pools": {"default": {"max_size": 2}, "wide": {"max_size": 300}, "cluster": {}}})
    (work / "out").mkdir()
    for name, text in [("a.txt", "1\n2\n"), ("b.txt", "31\n"),
                       ("table.tsv", "Name\tHome town\nx\tOslo\n")]:
        (work / name).write_text(text)
    command = KINDS[kind].strip("`").replace(r"\|", "|")
    done = subprocess.run(["bash", "-c", command], cwd=work, text=True,
                          env={**daemon.env, "PATH": f"{daemon.build}:{daemon.env['PATH']}"},
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=DEADLINE)
    assert done.returncode == ("--timeout" in command), done
    assert "warning" not in done.stderr or kind == "Pair two lists"
    daemon.ctl("wait", code=None)
    made = [f"{path.name}={path.read_text()}" for path in sorted(work.glob("out/*"))]
    made += [f"{path.name} " for path in sorted(work.glob("*.gz"))]
    assert (done.stdout if "--output" in command else "") + "".join(made) == EXAMPLES[kind]
