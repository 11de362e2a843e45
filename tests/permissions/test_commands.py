"""Shell commands are judged part by part. Each table holds one command a line."""

import pytest

from lsp_agent.permissions.rules import split_rules
from tests.support.files import git, git_init, write


def not_judged(decision, rules, table, mode="default"):
    """The commands that get another decision, with their verdicts. `⏎` is a line break."""
    commands = [line.strip().replace("⏎", "\n") for line in table.strip().splitlines()]
    verdicts = {command: rules.shell(command, mode) for command in commands}
    return [(command, v.decision, v.reason) for command, v in verdicts.items() if v.decision != decision]


def test_a_verdict_names_the_part_and_the_rule(rules, project):
    judge = rules(deny=["Bash(git clean:*)"], allow=["Bash(git log:*)"])
    denied = judge.shell("git fetch && git clean -fd")
    assert denied.decision == "deny"
    assert "`git clean -fd`" in denied.reason and "Bash(git clean:*)" in denied.reason
    asked = judge.shell("git log; touch x")
    assert asked.decision == "ask" and "`touch x`" in asked.reason
    allowed = judge.shell("git log | head")
    assert allowed.decision == "allow" and "Bash(git log:*)" in allowed.reason


def test_a_question_says_why_it_asks(rules):
    judge = rules(ask=["Bash(git push *)", "Read(notes.txt)"])
    assert "needs your approval because of Bash(git push *)" in judge.shell("git push origin").for_user
    assert judge.shell("cat notes.txt").for_user.startswith("`cat notes.txt`: Reading notes.txt needs your")
    assert "could not be fully checked" in rules().shell("echo 'unclosed").for_user


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_a_deny_rule_finds_its_command_wherever_it_stands(rules, mode):
    table = r"""
        git clean
        ls⏎git clean -f
        ls & git clean -f
        ls || (cd src; git clean -f)
        if true; then git clean -f; fi
        for i in 1; do git clean -f; done
        case a in a) git clean -f;; esac
        f() { git clean -f; }; f
        echo "$(git clean -f)"
        echo `git clean -f`
        echo ${x:-`git clean -f`}
        echo `echo \`git clean -f\``
        cat <(git clean -f)
        X=$(git clean -f)
        ls > "$(git clean -f)"
        cat <<EOF⏎`git clean -f`⏎EOF
        cat <<EOF && git clean -f⏎x⏎EOF
        ls⏎\git clean -f
        gi\⏎t clean -f
        "git"   'cle'an -f
        $'\x67it' clean
        git {clean,-f}
        git >/dev/null clean -f
        /usr/bin/git clean -f
        git -C . --no-pager clean -f
        A=1 timeout -s KILL 5 nice -n 3 nohup git clean -f
        time git clean -f
        ! git clean -f
        sudo -u me env A=1 git clean -f
        echo x | xargs -n 1 git clean -f
        find . -exec git clean -f {} \;
        bash -lc 'ls; git clean -f'
        eval "git clean -f"
        bash <<'EOF'⏎git clean -f⏎EOF
        git clean -f "unclosed
        [ -n "$(git clean -f)" ]
    """
    assert not not_judged("deny", rules(deny=["Bash(git clean:*)"], allow=["Bash"]), table, mode)


@pytest.mark.parametrize(
    "rule", ["Bash(git\xa0clean\xa0*)", "bash (git  clean :*)", "Read(a), Bash(git clean *)"]
)
def test_a_sloppily_typed_deny_rule_still_holds(rules, rule):
    assert rules(deny=[rule]).shell("git clean -f").decision == "deny"


def test_text_that_only_mentions_a_denied_command_is_not_denied(rules):
    table = """
        git commit -m "git clean; then build"
        git commit -m "$(cat <<'EOF'⏎Run `x`; git clean⏎⏎It's fine (really).⏎EOF⏎)"
        echo 'git clean' # git clean
        git cleanup
    """
    judge = rules(deny=["Bash(git clean:*)"], allow=["Bash(git commit *)", "Bash(git cleanup)"])
    assert not not_judged("allow", judge, table)


def test_allow_rules_cover_their_command_and_nothing_that_rides_along(rules):
    judge = rules(
        allow=["Bash(npm test)", "Bash(make:*)", "Bash(dotnet build*)", "Bash(find *)", "Bash(a * z)"]
    )
    allowed = r"""
        npm test
        npm   "test" 2>&1 | tail -n 20
        CI=1 timeout 30 npm test >/dev/null; echo "exit $?"
        cd src && make -j4 $TARGET
        make \⏎  all
        make
        dotnet build-server
        a b c z
        make <<'EOF'⏎$(touch x)⏎EOF
        find / -newer x
    """
    assert not not_judged("allow", judge, allowed)
    asked = r"""
        npm test --watch
        makefoo
        ./make
        a b c
        make $(touch x)
        make > out.txt
        make >& out.txt
        make < /etc/hosts
        PATH=. make
        PATH=.; make
        for PATH in .; do make; done
        export PATH=.; make
        sudo make
        time -o out make
        make $((x))
        make ${x@P}
        make "unclosed
        find . -delete
        find . -exec touch {} +
        find . $(echo -delete)
    """
    assert not not_judged("ask", judge, asked)


def test_plainly_read_only_commands_are_free(rules, project):
    judge = rules()
    git_init(project)
    table = r"""
        ls -la src
        pwd && whoami
        cat README.md "src/my file.py" src/my\ file.py
        head -5 src/*.py | sort -u | uniq -c | wc -l
        sed -n '1,20p' README.md
        wc -l < README.md
        grep -rn "print(" src --include=*.py
        grep -c "^a$" README.md
        rg -n -g '*.py' print
        find . -name '*.py' -not -path './x/*'
        cd src && cat ../README.md
        [ -f README.md ] && echo yes
        git status --short
        git diff HEAD -- src
        git --no-pager log --oneline -5 --format='%h %s'
        git -C src log -p HEAD@{0}
        git show HEAD:README.md
        git blame -L 1,1 README.md
        git branch -a
    """
    assert not not_judged("allow", judge, table)
    assert judge.shell("git diff | head").read_only
    assert not rules(allow=["Bash"]).shell("ls; make").read_only


def test_no_free_command_writes_runs_another_or_leaves_the_workspace(rules, project):
    judge = rules()
    git_init(project)
    write(project, {"odd/--pre=sh": "", "bare/HEAD": "ref: refs/heads/main\n"})
    table = r"""
        echo hi > out.txt
        > out.txt
        sort -o out.txt README.md
        sort --out=out.txt README.md
        sort --compress-program=sh README.md
        uniq README.md out.txt
        sed -i 1p README.md
        sed -n '1w out.txt' README.md
        find . -fprint out.txt
        find -L . -name x
        rg --pre sh x
        cd odd && rg x *
        printf -v PATH .; ls
        test -v 'a[$(touch x)]'
        tail -f README.md
        head README.md -n /etc/hosts
        git diff --output=out.txt
        git diff --ext-diff
        git -c core.pager=sh log
        GIT_EXTERNAL_DIFF=sh git diff
        git branch new
        git branch -D main
        cd bare && git log
        ./ls
        cat /etc/hosts
        cat ../outside/notes.txt
        cat away/notes.txt
        cat aw*/n*
        cat away/../outside/notes.txt
        cat {README.md,/etc/hosts}
        cat ~/x
        cat $HOME/x
        cat $FILE
        cat < /etc/hosts
        wc --files0-from=README.md
        grep -f /etc/hosts README.md
        grep -e x /etc/hosts
        grep -R x .
        ls ..
        ls away/
        echo /etc/*
        echo $SOME_TOKEN
        cat <<< "$SOME_TOKEN"
        cd .. && ls
        cd; ls
        cd missing; cat ../outside/notes.txt
        (cd src); cat ../outside/notes.txt
        git -C .. status
        git diff README.md /etc/hosts
        env
    """
    assert not not_judged("ask", judge, table)
    git(project, "config", "diff.external", "sh")
    assert judge.shell("git diff").decision == "ask"


@pytest.mark.parametrize("allow", [[], ["Bash"]])
def test_no_reader_shows_a_denied_file(rules, project, allow):
    judge = rules(deny=["Read(private/**)"], allow=allow)
    git_init(project)
    write(project, {"private/plan.txt": "CLASSIFIED, changed\n"})
    table = f"""
        cat private/plan.txt
        cat {project}/src/../private/plan.txt
        cat shortcut
        cat p*/*.tx?
        cat [[:lower:]]rivate/plan.txt
        cat {{src,private}}/plan.txt
        cat $PWD/private/plan.txt
        cd private; cat plan.txt
        head -n1 < private/plan.txt
        ls private
        grep -r C
        grep -rn C . --include='*.txt'
        rg C
        rg --sort path C
        rg --follow C
        grep -r --binary-files text C
        rg C | head
        git log | rg C .
        git log | rg C < /dev/null
        git log | rg --follow C
        git log || rg C
        diff -r src .
        sed s/a/b/ private/plan.txt
        base64 private/plan.txt
        cp -r . ../copy
        sh -c 'cat private/plan.txt'
        git diff
        git diff --stat -p
        git show
        git log -p
        git log -SCLASS
        git show HEAD:private/plan.txt
        git -C src show :../private/plan.txt
        git blame private/plan.txt
        git grep C
        git diff --no-index . src
        rm -r private
    """
    assert not not_judged("deny", judge, table)
    narrower = """
        grep -r C src
        grep -r C . --exclude-dir=private
        grep -r C --include='*.py' .
        rg C -g '!private'
        git log | rg C
        git log 2>&1 | rg -i C | head
        git diff --stat
        git diff -- src
        git log -p -- README.md
        git log
        echo private/plan.txt
    """
    assert not not_judged("allow", judge, narrower)
    unknown = f"""
        cat $(echo private/plan.txt)
        f=private/plan.txt; cat $f
        python3 x.py private/plan.txt
        find . -type f | xargs cat
        git show {git(project, "rev-parse", "HEAD:private/plan.txt")[:10]}
    """
    assert not not_judged("ask", judge, unknown)


def test_listing_the_names_of_denied_files_is_not_free(rules, project):
    judge = rules(deny=["Read(private/**)"])
    git_init(project)
    assert not not_judged("ask", judge, "find .\nls -R\ngit ls-files\nrg --files")


def test_a_denied_folder_name_does_not_stop_a_script_of_that_name(rules):
    assert (
        rules(deny=["Read(private/**)"], allow=["Bash(npm run *)"]).shell("npm run private").decision
        == "allow"
    )


@pytest.mark.parametrize("allow", [[], ["Bash"]])
def test_a_secret_needs_a_yes_in_the_shell_too(rules, project, allow):
    judge = rules(allow=allow)
    git_init(write(project, {".env": "KEY=1\n", ".env.example": "KEY=\n"}))
    assert not not_judged(
        "ask", judge, "cat .env\ncat .e*\ngrep -r KEY .\nrg --hidden KEY\ngit show\ncp .env x"
    )
    assert not not_judged("allow", judge, "cat .env.example\nls -a\nrg KEY\nfind . -name '.env*'")


def test_git_in_a_subfolder_does_not_show_the_rest_of_the_repository(rules, project):
    judge = rules()
    git_init(project.parent)
    assert [judge.shell(command).decision for command in ("git show", "git show -- .")] == ["ask", "allow"]


def test_a_redirect_is_a_write(rules, project):
    judge = rules(allow=["Bash(make *)", "Edit(/logs/**)"], deny=["Edit(src/**)"])
    assert judge.shell("make > logs/a.txt").decision == "allow"
    assert judge.shell("cd logs; make >> ../a.txt").decision == "ask"
    assert judge.shell("make > a.txt", "acceptEdits").writes == (project / "a.txt",)
    assert judge.shell("make > a.txt", "acceptEdits").decision == "allow"
    assert not not_judged(
        "ask", judge, "echo x > a.txt\nmake > ../a.txt\nrm README.md\nmv a b", "acceptEdits"
    )
    anything = rules(allow=["Bash"], deny=["Edit(src/**)"])
    assert not not_judged("allow", anything, "echo x > ../a.txt\nfind . -delete\nmake 'unclosed")
    assert not not_judged(
        "deny", anything, "echo x > src/a\nls | tee src/a\nsed -i s/a/b/ src/app.py\nrm -r src"
    )
    assert not not_judged("ask", anything, "echo x > .claude/settings.json\necho x >> ~/.bashrc\nrm -rf .git")


def test_an_ask_rule_beats_an_allow_rule_and_a_free_command(rules):
    judge = rules(ask=["Bash(git push *)", "Bash(ls *)"], allow=["Bash"])
    for command in ("make && git push", "ls"):
        verdict = judge.shell(command, "bypassPermissions")
        assert (verdict.decision, verdict.firm, verdict.suggestion) == ("ask", True, ())


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest tests/test_a.py::test_b -x", ["Bash(pytest *)"]),
        ("cd src && timeout 9 python -m pytest -k x | tail", ["Bash(python -m pytest *)"]),
        ("uv run pytest -q; npm run build", ["Bash(uv run pytest *)", "Bash(npm run build *)"]),
        ("git commit -m 'a, b (c)'", ["Bash(git commit -m *)"]),
        ("python tools/gen.py --all", ["Bash(python tools/gen.py --all)"]),
        ("DB=x cargo test a", ["Bash(DB=x cargo test *)"]),
        ("python -c 'print(1)'", [r"Bash(python -c 'print\(1\)')"]),
        ("rm -rf build/*", [r"Bash(rm -rf build/\*)"]),
        ("sudo make install", ["Bash(sudo make install)"]),
        ("git push --force", ["Bash(git push --force)"]),
        ("make all > log", ["Bash(make all)", "Bash(make all > log)"]),
        ("command -v node", ["Bash(command -v *)"]),
        ("git add a.py && mkdir -p b", ["Bash(git add *)", "Bash(mkdir *)"]),
        (".venv/bin/pytest -n 4", ["Bash(.venv/bin/pytest *)"]),
        ("cd src && rm -r *", [r"Bash(cd src && rm -r \*)"]),
        ("cat .env", ["Bash(cat .env)"]),
    ],
)
def test_always_proposes_a_useful_rule_that_works(rules, command, expected):
    judge = rules()
    suggestion = judge.shell(command).suggestion
    assert list(suggestion) == expected == split_rules(", ".join(suggestion))
    assert judge.shell(command, extra=suggestion).decision == "allow"


@pytest.mark.parametrize(
    "command",
    ["ls;" * 50_000, "ls|" * 3000 + "ls", "echo " + "$(" * 20_000, "(" * 500 + "ls" + ")" * 500, "ls\0"],
    ids=["long", "pipes", "unclosed", "deep", "nul"],
)
def test_a_command_too_large_or_odd_to_judge_asks(rules, command):
    assert rules(deny=["Bash(rm *)"]).shell(command).decision == "ask"
    assert rules(deny=["Bash(rm *)"], allow=["Bash"]).shell(f"{command}\nrm x").decision != "allow"
