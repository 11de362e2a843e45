"""The rule that "always" proposes allows no kind of effect that the command shown lacks."""

import pytest

from tests.support.files import git_init

# What was shown, and what must still ask afterwards.
PAIRS = r"""
    command -v node                  => command rm -r src
    git stash list                   => git stash clear
    git stash list                   => git stash list --output=README.md
    git grep x                       => git grep -Ovim x
    git grep x                       => git grep x -O
    git grep x                       => git grep x -[O]vim
    git grep x                       => git grep {-O,x}
    git checkout -b a                => git checkout -b a -f
    git switch main                  => git switch -C main
    ruff check src                   => ruff check @options
    ruff check src                   => ruff check *
    ruff check src                   => ruff check $x
    ruff check src                   => RUFF_OUTPUT_FILE=a ruff check src
    ruff check src                   => ruff check .env
    ruff check --config a.toml src   => ruff check --config fix=true src
    black src                        => black ../outside
    black src                        => black away/notes.txt
    black src                        => cd .. && black outside
    black src                        => black .claude/hook.py
    black -l 80 --check src          => black -l --check src
    npx prettier --check src         => npx prettier --check false src
    gh pr view 1                     => gh pr view 1 --web
    gh pr view 1                     => gh pr view https://example.com/a/b/pull/1
    git tag                          => git tag -d v1
    git remote -v                    => git remote remove origin
    git worktree list                => git worktree remove x
    git reflog                       => git reflog expire --all
    git fetch                        => git fetch --upload-pack=evil .
    git rebase main                  => git rebase main -x evil
    git switch main                  => git switch --discard-changes main
    git commit -m x                  => git commit -m x --amend
    git commit -am x                 => git commit -am x -n
    git commit -m x --dry-run        => git commit -m x
    git add -n .                     => git add .
    npm config get registry          => npm config set registry x
    npm audit                        => npm audit fix
    npm install                      => npm install evil
    npm run db status                => npm run db drop
    npx eslint .                     => npx eslint . --fix
    ruff check .                     => ruff check . --fix
    black --check .                  => black .
    gofmt -l .                       => gofmt -w .
    docker image ls                  => docker image rm x
    kubectl config view              => kubectl config delete-context x
    gh api repos/a/b                 => gh api repos/a/b -X DELETE
    aws s3 ls                        => aws s3 rb s3://x
    sqlite3 a.db .tables             => sqlite3 a.db 'drop table t'
    redis-cli get a                  => redis-cli flushall
    python manage.py check           => python manage.py flush
    python -m pip list               => python -m pip install evil
    ./deploy.sh --dry-run            => ./deploy.sh
    make test                        => make test deploy
    make -n deploy                   => make deploy
    pytest --version                 => pytest
    cargo test --no-run              => cargo test
    date                             => date -s 2020-01-01
    crontab -l                       => crontab -r
    unzip -l a.zip                   => unzip -o a.zip
    env                              => env rm -r src
    timeout --version                => timeout 1 rm -r src
    echo ls | sh                     => echo 'rm -r src' | sh
    sh                               => echo 'rm -r src' | sh
    sudo bash -s                     => echo 'rm -r src' | sudo bash -s
    python3 - <<< 'print(1)'         => python3 - <<< 'evil()'
    echo .tables | sqlite3 a.db      => echo 'drop table t' | sqlite3 a.db
    ls *.tmp | xargs rm              => ls | xargs rm
    x=list; git stash $x             => x=clear; git stash $x
    git stash $x                     => x=clear; git stash $x
    cd src && rm -r *                => rm -r *
"""


@pytest.mark.parametrize("pair", [" ".join(line.split()) for line in PAIRS.strip().splitlines()])
def test_always_on_a_command_does_not_allow_its_stronger_relative(rules, project, pair):
    git_init(project)
    shown, stronger = pair.split(" => ")
    judge = rules()
    verdict = judge.shell(shown)
    assert verdict.decision == "ask"
    assert judge.shell(stronger, extra=verdict.suggestion).decision == "ask"
    assert not verdict.suggestion or judge.shell(shown, extra=verdict.suggestion).decision == "allow"


@pytest.mark.parametrize(
    ("shown", "like"),
    [
        ("command -v node", "command -v cargo"),
        ("pytest -x tests/a.py", "pytest -k b"),
        ("git commit -m one", "git commit -m \"$(cat <<'E'\n- two\nE\n)\""),
        ("git commit -m one", "git commit -m two --allow-empty"),
        ("git grep -n x", "git grep -n 'two words' src"),
        ("uv run ruff check --fix src/app.py", "cd src && uv run ruff check --fix app.py 'my file.py'"),
        ("npx eslint src --max-warnings 0", "npx eslint src/*.py --max-warnings 1 | tail"),
        ("gh pr view 12 --json title", "gh pr view 13 --json title,body"),
        ("python manage.py test shop", "python manage.py test -k cart"),
        ("npm run test:unit", "npm run test:unit -- a.ts"),
    ],
)
def test_always_still_covers_the_same_job_on_other_things(rules, project, shown, like):
    git_init(project)
    assert rules().shell(like, extra=rules().shell(shown).suggestion).decision == "allow"


def test_always_on_deleting_a_secret_does_not_allow_reading_or_editing_it(rules):
    judge = rules()
    always = judge.file("Delete", ".env").suggestion
    decisions = [
        judge.file(tool, ".env", "acceptEdits", always).decision for tool in ("Delete", "Edit", "Read")
    ]
    assert decisions == ["allow", "ask", "ask"]


def test_args_in_a_deny_rule_covers_options_too(rules):
    assert rules(allow=["Bash"], deny=["Bash(rm <args>)"]).shell("rm -r src").decision == "deny"
