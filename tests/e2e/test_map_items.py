"""Where map's items come from, and how they get into jobs."""

import json
import subprocess

import pytest

from harness import DEADLINE, wait_for
from harness.terminal import on_terminal

HOSTILE = "a  b'\"\\ $(touch hit) `touch hit`; * {} {%}\n-x"


def jobs_of(poolctl, *words, **options):
    done = poolctl("map", "--dry-run", "--json", *words, **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def argvs(poolctl, *words, **options):
    return [job["argv"][1:] for job in jobs_of(poolctl, *words, **options)]


def test_a_product_is_streamed(poolctl):
    many = [str(number) for number in range(1000)]
    client = poolctl.spawn("map", "--dry-run", "x", "::::", "-", *[":::", *many] * 4,
                           stdin=subprocess.PIPE)
    client.stdin.write("a\n")
    client.stdin.flush()
    assert [client.stdout.readline() for _ in range(2)] == ["x a 0 0 0 0\n", "x a 0 0 0 1\n"]
    client.kill()
    client.communicate()


def test_a_number_is_a_placeholder_only_with_such_a_source(poolctl):
    assert argvs(poolctl, "x", "[0-9]{3}{2}", ":::", "a", ":::", "b") == [["[0-9]{3}b"]]
    assert argvs(poolctl, "x", "a{1}", input="b\n") == [["a{1}", "b"]]
    assert argvs(poolctl, "x", ":::", "a", ":::") == []


ROWS = [["a b", "1,5"], ['c"d', "x;\ny"]]


@pytest.mark.parametrize("data", [
    'sample,reads\na b,"1,5"\n"c""d","x;\ny"\n',
    '\ufeffsample;reads\r\na b;1,5\r\n"c""d";"x;\r\ny"',
    'sample\treads\na b\t1,5\n"c""d"\t"x;\ny"\n',
    '"sample" , "reads"\n\n a b ,"1,5"\n,\n"c""d","x;\ny"\n,,\n',
    'Run 7, March\n\nsample;reads;;\na b;1,5;;\nsample;reads;;\n"c""d";"x;\ny";;\n',
    'sep=;\nThe 5" set\nsample;;\nExported;today;by hand\n'
    'reads;note;sample\n1,5;;a b\n"x;\ny";n;"c""d"\n',
], ids=["clean", "semicolons", "tabs", "padded", "title", "several titles"])
def test_a_sheet_as_people_save_it(poolctl, data):
    assert argvs(poolctl, "--csv", "--header", "x", "{sample}", "{reads}", input=data) == ROWS


@pytest.mark.parametrize("words, data, cause", [
    ("--csv --header x {a}", "a,b\n1,2\n3\n", "line 3 has 1 column, but the header on line 1 has"),
    ("--csv --header x {a}", "a,b\n\n1,2,3\n", "line 3 has 3 columns"),
    ("--csv --header x {a}", 'a,b\n1,2\n5" disk,3\n', "line 3 has a stray quote"),
    ("--csv --header x {a}", 'a,b\n"1,2\n3,4\n', "a quote on line 2 is not closed"),
    ("--csv --header x {1}", "Title,\na,b\n1,2\n", "that is a title"),
    ("--csv --header x {Sample} {b}", "sample,b\n1,2\n", "did you mean {sample}?"),
    ("--csv --header x {a}", "a,a\n1,2\n", "2 columns named a"),
    ("--csv --header x {a b}", "a b,c\n1,2\n", "put {a b} in quotes"),
    ("--header x {a}", "a,b\n1,2\n", "add --csv"),
    ("--csv x", "1,5;2,5\n3,5;4,5\n", "either ',' or ';'"),
    ("--csv x", 'a"b,c\n1,2\n', "line 1 has a stray quote"),
    ("--csv --header x {Sample}", "Title\nsample,b\n1,2\n", "did you mean {sample}?"),
    ("--header x {ab}", '"ab"\t"c"\n1\t2\n', "add --csv"),
    ("--csv x", "Title\na;b\n", "line 2 has 2 columns"),
    ("--csv x", "PK\3\4\0\0", "workbook"),
])
def test_a_sheet_that_is_refused_makes_no_job(poolctl, words, data, cause):
    done = poolctl("map", "--dry-run", *words.split(), input=data, code=64)
    assert cause in done.stderr and not done.stdout


@pytest.mark.parametrize("word", [r"\p{L}", "HEAD@{upstream}", "/x/{p}", "{a..c}",
                                  "{n++} {print n}"])
def test_other_braces_are_no_columns(poolctl, word):
    done = poolctl("map", "--dry-run", "--json", "--header", "x", word, "{sample}",
                   input="sample\n1\n")
    assert (json.loads(done.stdout)["argv"], done.stderr) == (["x", word, "1"], "")


def test_one_source_does_not_shift_the_columns_of_the_next(poolctl):
    words = ["x", "{3}", "::::", "-", ":::", "a;b", "c;d"]
    assert argvs(poolctl, "--csv", *words, input="sep=;\n1;2\n") == [["a;b"], ["c;d"]]
    assert "line 2 has 4" in poolctl("map", "--dry-run", "--colsep", ",", *words,
                                     input="1,2\n1,2,3\n", code=64).stderr


def test_a_row_may_lack_only_columns_that_are_not_used(poolctl):
    data = "a::b::c\nd::e\nf\n"
    assert argvs(poolctl, "--colsep", "::", "x", "{1}", input=data) == [["a"], ["d"], ["f"]]
    done = poolctl("map", "--dry-run", "--colsep", "::", "x", "{2}", input=data, code=64)
    assert done.stdout == "x b\nx e\n" and "line 3 has 1 column" in done.stderr


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
@pytest.mark.parametrize("line, around", [
    ("printf %s {}", "%s"), ('printf %s "<{}>"', "<%s>"), ("printf %s '<{}>'\\'", "<%s>'"),
    ('printf %s "$(printf %s "({})")"', "(%s)"), ("""printf %s "$(printf %s ')'{})'\"""", ")%s'"),
    ("v={}; printf %s \"$v\" # it's {}", "%s"), ("f() { printf %s {}; }; f other", "%s"),
    ("set -- other; printf %s {}", "%s"), ("case {} in a*) printf %s {};; esac", "%s"),
    ("printf %s \\{}{}", "{}%s"), ("printf %s eval let map fd {}", "evalletmapfd%s"),
    ('printf %s "$@" $#; : {/} {.}', "%s1"), ("xargs </dev/null >{}; printf %s {}; rm ./{}", "%s"),
])
def test_no_shell_parses_an_item(daemon, poolctl, folder, shell, line, around):
    daemon.start()
    done = poolctl("map", "--output", "--shell", shell, "-c", line, ":::", HOSTILE)
    assert done.stdout == around % HOSTILE and not (folder / "hit").exists()


@pytest.mark.parametrize("line", [
    "echo `cat {}`", "echo ${v:-{}}", "echo $'{}'", "cat <<E\n{}\nE", "echo '{}",
    "echo $(case a in a) echo {};; esac)", "eval echo {}", "sh -c 'echo {}'", "trap 'rm {}' 0",
    'cd / && sudo bash -ec "echo {}"', "echo $[{}]", "wc >& {}.log", "eval echo $(date) {}",
    'sh -c "cd $(dirname {}) && wc {/}"', "$SHELL -c 'echo {}'", "flock lock -c 'wc {}'",
    "bash -O extglob -c -- 'wc {}'", "if \\eval {}; then :; fi",
])
def test_a_line_that_cannot_be_followed_is_refused(poolctl, line):
    assert not poolctl("map", "--dry-run", "-c", line, ":::", "a", code=64).stdout


@pytest.mark.parametrize("line", [
    "echo $(({} + 1))", "(({})) && echo 42", "[[ {} -eq 41 ]] && echo 42", "let v={}+1; echo $v",
    "a[{}]=42; echo ${a[41]}", "if let v={}+1; then echo $v; fi"])
def test_the_shell_computes_only_with_numbers(daemon, poolctl, folder, line):
    daemon.start()
    done = poolctl("map", "--output", "--shell", "bash", "-c", line, ":::", "41",
                   "a[$(touch hit)]", code=64)
    assert done.stdout == "42\n" and "not a whole number" in done.stderr
    assert not (folder / "hit").exists()


def test_an_assignment_does_not_run_the_second_column(daemon, poolctl):
    daemon.start()
    for options in ([], ["-N", "2"]):
        done = poolctl("map", "--output", *options, "-c", 'cd /; v={}; echo "$v"', ":::", "a",
                       ":::", "false", code=None)
        assert (done.returncode, done.stdout) == ((64, "") if options else (0, "a false\n"))


def test_an_exported_function_runs_with_bash(daemon, poolctl):
    daemon.start({"pools": {"default": {}, "bash": {"defaults": {"shell": "bash"}}}})
    env = {"BASH_FUNC_f%%": '() { echo "<$1>"; }'}
    for options in (["--shell", "bash"], ["-p", "bash"]):
        assert poolctl("map", "--output", *options, "-c", "f {}", input="a\n",
                       env=env).stdout == "<a>\n"
    for command in (["-c", "f {}"], ["f"]):
        assert "--shell bash" in poolctl("map", "--wait", *command, input="a\n", env=env,
                                         code=1).stderr


def test_a_caller_uses_the_pools_shell(daemon, poolctl, gate):
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct",
                                        "rejection": "caller-runs",
                                        "defaults": {"shell": "bash"}}}})
    daemon.submit(gate().argv)
    assert poolctl("run", "-c", "echo $0").stdout == "bash\n"


def test_a_schedule_has_its_shell_after_a_crash(daemon, poolctl):
    daemon.start({"schedules": {"s": {"cron": "0 0 29 2 *", "shell": "bash",
                                      "command": "echo $0 ${BASH_VERSION:+yes}"}}})
    poolctl("pool", "pause", "default")
    job = daemon.call("schedule.run", name="s")["id"]
    daemon.kill()
    daemon.start().call("pool.resume", pool="default")
    assert daemon.wait(job)["shell"] == "bash" and daemon.output(job) == b"bash yes\n"


@pytest.mark.parametrize("command", [["x", "p{}"], ["-c", "x p{} {.}"]])
def test_as_many_as_fit_are_spread_over_the_workers(daemon, poolctl, folder, command):
    daemon.start({"pools": {"default": {"max_size": 4}}})
    (folder / "x").write_text('#!/bin/sh\nprintf "%s\\n" "$@" | grep p\n')
    (folder / "x").chmod(0o755)
    for count, jobs in ((5, [4]), (50_000, range(8, 40))):
        done = poolctl("map", "-X", "--output", "-b", "b", "-e", f"PATH={folder}:/bin", *command,
                       input="".join(f"{n}\n" for n in range(count)))
        assert done.stdout.split() == [f"p{n}" for n in range(count)]
        assert daemon.call("batch.get", batch="b")["total"] in jobs


def test_a_name_stands_for_its_column_of_each_item(poolctl):
    assert argvs(poolctl, "--csv", "--header", "-N", 2, "x", "{a}={b}", "{3}",
                 input="a,b\n1,2\n3,4\n5,6\n") == [["1=2", "3=4", "3"], ["5=6"]]


def test_placeholders_in_the_name_directory_and_environment(daemon, poolctl, folder):
    daemon.start()
    (folder / "~").mkdir()
    done = poolctl("map", "--output", "-n", "in {}", "-C", "{}", "-e", "V=<{}>", "-e", "KEPT", "-c",
                   'echo "$V $KEPT $(pwd)"', ":::", "~", "/", env={"KEPT": "{}"})
    assert (done.stdout, done.stderr) == (f"<~> {{}} {folder}/~\n</> {{}} /\n", "")
    assert [job["name"] for job in poolctl.json("ls")] == ["in ~", "in /"]
    names = [job.get("name") for job in jobs_of(poolctl, "-n", "{}", "x", ":::", b"\xff", "",
                                                "a" + "é" * 600)]
    assert names == ["\\xff", None, "a" + "é" * 511]


def test_tags_are_one_line_of_text(daemon, poolctl):
    daemon.start()
    done = poolctl("map", "--output", "--tag", "-c", "echo 1; printf 2; echo e >&2 # $1", ":::",
                   "a\n\x1b", "")
    assert done.stdout == "a\\n\\x1b\t1\na\\n\\x1b\t2\n\t1\n\t2\n" and done.stderr.endswith("\te\n")


def test_unordered_output_does_not_wait_for_an_earlier_job(daemon, poolctl, gate):
    daemon.start({"pools": {"default": {"max_size": 2}}})
    held = gate()
    quick = [str(number) for number in range(100)]
    client = poolctl.spawn("map", "--output", "--unordered", "--tag", "-c",
                           f'echo x; [ "$1" != slow ] || {{ {held.command}; }}', ":::", "slow",
                           *quick)
    assert sorted(client.stdout.readline() for _ in quick) == sorted(f"{n}\tx\n" for n in quick)
    held.release()
    assert client.stdout.read() == "slow\tx\n" and client.wait(DEADLINE) == 0
    client.communicate()


def test_large_outputs_are_not_mixed(daemon, poolctl):
    daemon.start({"pools": {"default": {"max_size": 4}}})
    done = poolctl("map", "--output", "--unordered", "-c", "yes {} | head -n 400000", ":::",
                   *"abcd")
    assert sorted(done.stdout[at:at + 800_000] for at in range(0, 3_200_000, 800_000)) == [
        f"{letter}\n" * 400_000 for letter in "abcd"]


def test_a_percentage_halts(daemon, poolctl):
    daemon.start()
    poolctl("map", "--wait", "-b", "b", "-j", 1, "--halt", "25%", "test", "{}", "-gt", 5, ":::",
            *range(1, 11), code=1)
    batch = daemon.call("batch.get", batch="b")
    assert [batch[key] for key in ("failed", "cancelled", "halt", "halt_percent", "halted")] == [
        3, 7, None, 25, True]
    poolctl("map", "--halt", "101%", "true", code=64)


def test_logs_heads_several_jobs_only_on_a_terminal(daemon, poolctl):
    daemon.start()
    daemon.run(["echo", "a"])
    daemon.run(["echo", "b"], name="x\x1by")
    assert poolctl("logs", "1-2").stdout == "a\nb\n"
    for ids, shown in (("1-2", "==> job 1: echo a <==\na\n\n==> job 2: x\\x1by <==\nb\n"),
                       ("1", "a\n")):
        with on_terminal(poolctl, "logs", ids) as (client, text):
            assert client.wait(DEADLINE) == 0
            wait_for(lambda: text().replace("\r", "") == shown)
